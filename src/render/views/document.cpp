#include "render/views/document.h"

#include <fmt/core.h>

#include "base/text.h"
#include "render/writers/escape.h"
#include "render/writers/shorten.h"

namespace memprof::render {

void Document::start_block() {
  if (!text_.empty()) text_ += '\n';
}

void Document::heading(std::string_view name, std::string_view rest) {
  start_block();
  if (markdown_) {
    text_ += fmt::format("### {}\n\n{}\n", markdown_code(name), markdown_text(rest));
    return;
  }
  const std::string title =
      shorten(printable(name), style_.columns != 0 ? style_.columns : SIZE_MAX);
  text_ +=
      style_.paint(title, TextStyle::Ink::kBold) + "\n" + wrap(printable(rest), style_.columns);
}

void Document::headline(std::string_view sentence, TextStyle::Ink ink) {
  start_block();
  if (markdown_) {
    text_ += "### " + markdown_text(sentence) + '\n';
    return;
  }
  text_ += style_.paint(trim(wrap(printable(sentence), style_.columns, "  ")), ink) + '\n';
}

void Document::prose(const std::vector<std::string>& sentences) {
  start_block();
  for (const std::string& sentence : sentences) {
    text_ += markdown_ ? markdown_text(sentence) + '\n'
                       : wrap(printable(sentence), style_.columns, "  ");
  }
}

void Document::table(const Grid& grid) {
  start_block();
  text_ += markdown_ ? grid_markdown(grid) : grid_text(grid, style_);
}

void Document::report(const query::Report& report, const ReportLayout& layout) {
  start_block();
  text_ += markdown_ ? report_markdown(report, layout) : report_text(report, layout, style_);
}

std::string cost_json(uint64_t samples, uint64_t cost, uint64_t whole) {
  return fmt::format(R"("samples": {}, "cost": {}, "share": {})", samples, cost,
                     share_of(cost, whole));
}

std::string tables_json(const query::Report& report, std::string_view key,
                        const std::function<std::string(size_t)>& json_of) {
  const std::string tables = json_array(report.tables, 2, [&](const query::Table& table) {
    return fmt::format(R"({{"event": {}, "unit": "{}", "samples": {}, "cost": {}, "{}": {}}})",
                       json_string(table.event.name), cost_unit(table.event), table.totals.samples,
                       table.totals.cost, key, json_of(&table - report.tables.data()));
  });
  return fmt::format(R"({{"schema": 1, "source": "{}", "tables": {}}})", source_name(report.source),
                     tables) +
         '\n';
}

}  // namespace memprof::render

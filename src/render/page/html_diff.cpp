#include "render/page/html_diff.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "render/page/html_page.h"
#include "render/views/diff.h"
#include "render/views/verdict.h"

namespace memprof::render {
namespace {

using nlohmann::json;

constexpr size_t kPageChanges = 500;
constexpr size_t kPageFindings = 100;

std::string page_labels(std::span<const std::string> labels) {
  std::vector<std::string> names;
  for (const std::string& label : labels) names.push_back(page_name(label));
  return fmt::format("{}", fmt::join(names, " / "));
}

json page_change(const analysis::Change& change, std::string_view unit) {
  return {{"name", page_labels(change.labels)},
          {"remark", change.old_labels.empty() ? "" : "was " + page_labels(change.old_labels)},
          {"before", change.before},
          {"after", change.after},
          {"change", change_text(change)},
          {"interval", interval_text(change, unit)},
          {"significant", change.significant}};
}

json page_changes(const analysis::ComparisonTable& table) {
  json rows = json::array();
  for (const analysis::Change& change : first_of(table.rows, kPageChanges)) {
    rows.push_back(page_change(change, table.unit));
  }
  return {{"event", page_name(table.event)},
          {"unit", printable(table.unit)},
          {"total", page_change(table.total, table.unit)},
          {"rows", rows},
          {"rowsLeftOut", table.rows.size() - rows.size()}};
}

json page_comparison(const analysis::Comparison& comparison) {
  std::vector<std::string_view> headings;
  for (const query::Key* key : comparison.keys) headings.push_back(key->heading);
  json data = {
      {"kind", "diff"},
      {"title", page_name(comparison.before.name) + " → " + page_name(comparison.after.name)},
      {"facts", page_texts(diff_header(comparison))},
      {"heading", fmt::format("{}", fmt::join(headings, " / "))},
      {"warnings", page_texts(comparison.warnings)},
      {"notes", page_texts(comparison.notes)},
      {"tables", json::array()}};
  for (const auto& table : comparison.tables) data["tables"].push_back(page_changes(table));
  return data;
}

}  // namespace

std::string diff_html(const analysis::Comparison& comparison) {
  return html_page(page_comparison(comparison));
}

std::string verdict_html(const gate::Verdict& verdict) {
  json data = page_comparison(verdict.comparison.value_or(analysis::Comparison()));
  if (!verdict.comparison) data.update({{"title", "check"}, {"facts", json::array()}});
  json findings = json::array();
  for (const gate::Finding& finding : first_of(verdict.findings, kPageFindings)) {
    findings.push_back({{"outcome", outcome_name(finding.outcome)},
                        {"sentence", printable(finding_sentence(finding))},
                        {"details", page_texts(finding_details(finding, verdict))}});
  }
  // The page shows the outcome on its own.
  const std::string headline = printable(verdict_headline(verdict));
  data["verdict"] = {{"outcome", outcome_name(verdict.outcome)},
                     {"headline", trim(std::string_view(headline).substr(headline.find(':') + 1))},
                     {"findings", findings},
                     {"findingsLeftOut", verdict.findings.size() - findings.size()}};
  data["notes"] = page_texts(verdict_notes(verdict));
  return html_page(data);
}

}  // namespace memprof::render

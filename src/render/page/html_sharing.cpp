#include "render/page/html_sharing.h"

#include <algorithm>

#include "base/text.h"
#include "render/page/html_page.h"
#include "render/wording/names.h"
#include "render/wording/sharing.h"

namespace memprof::render {
namespace {

constexpr size_t kPageLines = 24;
constexpr size_t kPageUses = 64;

Node page_use(const analysis::LineUse& use, PageSources& sources) {
  Node node = {{{"tid", use.tid},
                {"offset", use.offset},
                {"width", use.width},
                {"locked", use.locked},
                {"loads", use.loads},
                {"stores", use.stores},
                {"seen", use.seen},
                {"object", page_label(use.variable)},
                {"field", page_name(use.field.label())},
                {"code", page_name(code_text(use.source_line, use.function))}}};
  sources.add_place(node, use.source_line);
  return node;
}

Node page_contended_line(const analysis::ContendedLine& line, uint32_t line_bytes,
                         PageSources& sources) {
  std::vector<analysis::LineUse> uses = line.uses;
  std::ranges::stable_sort(uses, std::greater(), &analysis::LineUse::seen);
  const auto shown = first_of(uses, kPageUses);
  const auto busiest = std::ranges::find(uses, line.object, &analysis::LineUse::object);
  return {{{"address", {line.address, Unit::kAddress}},
           {"object", page_label(busiest != uses.end() ? busiest->variable : line.object)},
           {"cost", array_of(line.cost_by_slice)},
           {"samples", line.samples},
           {"hitm", line.hitm.local + line.hitm.remote},
           {"verdict", analysis::verdict_name(line.verdict)},
           {"remedy", printable(remedy_sentences(line, line_bytes))},
           {"uses", list_of(shown, [&](const auto& use) { return page_use(use, sources); })},
           {"usesLeftOut", uses.size() - shown.size()}}};
}

}  // namespace

Node page_sharing(const analysis::Sharing& sharing, PageSources& sources) {
  uint64_t false_cost = 0;
  for (const analysis::ContendedLine& line : sharing.lines) {
    if (analysis::has_false_sharing(line.verdict)) false_cost += line.cost;
  }
  const auto shown = first_of(sharing.lines, kPageLines);
  const auto page_line = [&](const auto& line) {
    return page_contended_line(line, sharing.line_bytes, sources);
  };
  return {{{"conclusive", sharing.conclusive()},
           {"summary", printable(summary_sentences(sharing))},
           {"falseCost", false_cost},
           {"lineBytes", sharing.line_bytes},
           {"lines", list_of(shown, page_line)},
           {"linesLeftOut", sharing.lines.size() - shown.size()}}};
}

}  // namespace memprof::render

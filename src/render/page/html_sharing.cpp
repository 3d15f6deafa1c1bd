#include "render/page/html_sharing.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "render/page/html_page.h"

namespace memprof::render {
namespace {

using nlohmann::json;

constexpr size_t kPageLines = 6;
constexpr size_t kPageUses = 64;

json page_contended_line(analysis::ContendedLine line) {
  std::ranges::stable_sort(line.uses, std::greater(), &analysis::LineUse::seen);
  json uses = json::array();
  for (const analysis::LineUse& use : first_of(line.uses, kPageUses)) {
    const bool has_line = use.source_line != use.function;
    uses.push_back(
        {{"tid", use.tid},
         {"offset", use.offset},
         {"width", use.width},
         {"locked", use.locked},
         {"loads", use.loads},
         {"stores", use.stores},
         {"seen", use.seen},
         {"field", page_name(use.field)},
         {"code", page_name(has_line ? use.source_line + " in " + use.function : use.function)}});
  }
  return {{"address", format_address(line.address)},
          {"object", page_name(line.object)},
          {"share", line.share},
          {"samples", line.samples},
          {"hitm", line.hitm.local + line.hitm.remote},
          {"verdict", analysis::verdict_name(line.verdict)},
          {"remedy", printable(line.remedy)},
          {"uses", uses},
          {"usesLeftOut", line.uses.size() - uses.size()}};
}

}  // namespace

json page_sharing(const analysis::Sharing& sharing) {
  json lines = json::array();
  for (const auto& line : first_of(sharing.lines, kPageLines)) {
    lines.push_back(page_contended_line(line));
  }
  double false_share = 0;
  for (const analysis::ContendedLine& line : sharing.lines) {
    if (analysis::has_false_sharing(line.verdict)) false_share += line.share;
  }
  return {{"conclusive", sharing.conclusive()},
          {"summary", printable(sharing.summary)},
          {"falseShare", false_share},
          {"lineBytes", sharing.line_bytes},
          {"lines", lines},
          {"linesLeftOut", sharing.lines.size() - lines.size()}};
}

}  // namespace memprof::render

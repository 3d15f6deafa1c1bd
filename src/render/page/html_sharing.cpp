#include "render/page/html_sharing.h"

#include <algorithm>

#include "base/text.h"
#include "render/page/html_page.h"
#include "render/wording/names.h"
#include "render/wording/sharing.h"

namespace memprof::render {
namespace {

constexpr size_t kPageLines = 6;
constexpr size_t kPageUses = 64;

Node page_use(const analysis::LineUse& use) {
  return {{{"tid", use.tid},
           {"offset", use.offset},
           {"width", use.width},
           {"locked", use.locked},
           {"loads", use.loads},
           {"stores", use.stores},
           {"seen", use.seen},
           {"field", page_name(use.field.label())},
           {"code", page_name(code_text(use.source_line, use.function))}}};
}

Node page_contended_line(const analysis::ContendedLine& line, uint32_t line_bytes) {
  std::vector<analysis::LineUse> uses = line.uses;
  std::ranges::stable_sort(uses, std::greater(), &analysis::LineUse::seen);
  const auto shown = first_of(uses, kPageUses);
  return {{{"address", {line.address, Unit::kAddress}},
           {"object", page_name(line.object.label())},
           {"share", line.share},
           {"samples", line.samples},
           {"hitm", line.hitm.local + line.hitm.remote},
           {"verdict", analysis::verdict_name(line.verdict)},
           {"remedy", printable(remedy_sentences(line, line_bytes))},
           {"uses", list_of(shown, page_use)},
           {"usesLeftOut", uses.size() - shown.size()}}};
}

}  // namespace

Node page_sharing(const analysis::Sharing& sharing) {
  double false_share = 0;
  for (const analysis::ContendedLine& line : sharing.lines) {
    if (analysis::has_false_sharing(line.verdict)) false_share += line.share;
  }
  const auto shown = first_of(sharing.lines, kPageLines);
  const auto page_line = [&](const auto& line) {
    return page_contended_line(line, sharing.line_bytes);
  };
  return {{{"conclusive", sharing.conclusive()},
           {"summary", printable(summary_sentences(sharing))},
           {"falseShare", false_share},
           {"lineBytes", sharing.line_bytes},
           {"lines", list_of(shown, page_line)},
           {"linesLeftOut", sharing.lines.size() - shown.size()}}};
}

}  // namespace memprof::render

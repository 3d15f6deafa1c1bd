#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.h"
#include "render/views/document.h"
#include "render/views/sharing.h"

namespace memprof::render {
namespace {

using analysis::ContendedLine;

constexpr size_t kSharingColumns = 100;
constexpr size_t kMostUseRows = 12;

std::string describe_threads(const std::vector<uint32_t>& tids) {
  return tids.size() > 2 ? counted(tids.size(), "thread")
                         : fmt::format("{}", fmt::join(tids, ", "));
}

Grid uses_grid(const ContendedLine& line) {
  using enum Grid::Kind;
  Grid grid = {{{"Bytes", kNumber},
                {"Data"},
                {"Threads", kNumber},
                {"Loads", kNumber},
                {"Stores", kNumber},
                {"Code"}}};
  std::vector<SharedBytes> groups = group_uses(line);
  const size_t hidden = groups.size() - std::min(groups.size(), kMostUseRows);
  const auto seen = [](const SharedBytes& group) { return group.use.seen; };
  std::ranges::stable_sort(groups, std::greater(), seen);
  groups.resize(groups.size() - hidden);
  std::ranges::stable_sort(groups, {}, [](const SharedBytes& group) { return group.use.offset; });
  for (const auto& [use, tids, source_lines] : groups) {
    const std::string bytes = use.width > 1
                                  ? fmt::format("{}-{}", use.offset, use.offset + use.width - 1)
                                  : std::to_string(use.offset);
    constexpr size_t kRoomForCode = 40;
    const bool brief = use.source_line == use.function ||
                       use.source_line.size() + use.function.size() > kRoomForCode;
    std::string code =
        brief ? use.source_line : fmt::format("{} in {}", use.source_line, use.function);
    if (source_lines.size() > 1) code += fmt::format(" (+{})", source_lines.size() - 1);
    grid.lines.push_back(
        {{bytes, (use.has_member() ? use.field : use.object) + (use.locked ? " (atomic)" : ""),
          describe_threads(tids), format_count(use.loads), format_count(use.stores), code}});
  }
  if (hidden != 0)
    grid.lines.push_back({{"", fmt::format("({} more)", hidden)}, 0, TextStyle::Ink::kFaint});
  return grid;
}

void add_line(Document& page, const analysis::Sharing& sharing, size_t index) {
  constexpr std::array<std::string_view, 4> kVerdicts = {"False sharing", "True sharing",
                                                         "False and true sharing", "Unclear"};
  const ContendedLine& line = sharing.lines[index];
  const std::string evidence =
      sharing.hitm ? fmt::format("{} local and {} remote HITM, {} from a peer",
                                 format_count(line.hitm.local), format_count(line.hitm.remote),
                                 format_count(line.hitm.peer))
                   : counted(line.watchpoint_hits, "watchpoint hit");
  page.headline(fmt::format("{}. {} in {}: {} of the {}", index + 1,
                            kVerdicts.at(static_cast<size_t>(line.verdict)), line.object,
                            percent(line.share), sharing.hitm ? "cost of loads" : "CPU time"),
                has_false_sharing(line.verdict) ? TextStyle::Ink::kRed : TextStyle::Ink::kBold);
  page.table(uses_grid(line));
  page.prose({fmt::format(
      "Line {}: {}, {}, {}.", format_address(line.address),
      format_cost(static_cast<double>(line.cost), sharing.unit) + (sharing.hitm ? " cycles" : ""),
      counted(line.samples, "sample"), evidence)});
  page.prose({"Remedy: " + line.remedy});
}

void add_localities(Document& page, const SharingView& view) {
  using enum Grid::Kind;
  if (view.localities.empty() || (!view.several_nodes && view.localities.front().remote_cost == 0))
    return;
  Grid grid = {
      {{"Remote", kNumber}, {"Remote cycles", kNumber}, {"Local cycles", kNumber}, {"Object"}}};
  for (const auto& [object, local, remote] : view.localities) {
    if (grid.lines.size() == view.top) break;
    grid.lines.push_back(
        {{percent(remote, local + remote), format_quantity(static_cast<double>(remote)),
          format_quantity(static_cast<double>(local)), object}});
  }
  page.headline("Loads by NUMA node", TextStyle::Ink::kBold);
  page.table(grid);
}

std::string sharing_page(const SharingView& view, Format format, const TextStyle& style) {
  const analysis::Sharing& sharing = view.sharing;
  Document page(format, style);
  std::string summary = sharing.summary;
  if (sharing.hitm) {
    summary += fmt::format(" HITM loads: {} local, {} remote.", format_count(sharing.hitm->local),
                           format_count(sharing.hitm->remote));
  }
  page.prose({summary});
  const size_t shown = std::min(view.top, sharing.lines.size());
  for (size_t i = 0; i < shown; ++i) add_line(page, sharing, i);
  if (shown < sharing.lines.size()) {
    page.prose({fmt::format("{} not shown; --top 0 shows all.",
                            counted(sharing.lines.size() - shown, "cheaper line"))});
  }
  add_localities(page, view);
  if (view.first_touches) {
    page.headline("First touches, which decide each page's NUMA node", TextStyle::Ink::kBold);
    page.report(*view.first_touches, {.limits = {view.top}});
  }
  return page.text();
}

}  // namespace

std::string sharing_text(const SharingView& view, const TextStyle& style) {
  const size_t columns =
      style.columns == 0 ? kSharingColumns : std::min(style.columns, kSharingColumns);
  return sharing_page(view, Format::kText, {columns, style.colour});
}

std::string sharing_markdown(const SharingView& view) {
  return sharing_page(view, Format::kMarkdown, {});
}

}  // namespace memprof::render

#include <algorithm>
#include <array>
#include <map>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "render/views/sharing.h"
#include "render/writers/escape.h"

namespace memprof::render {
namespace {

using SharingJson = nlohmann::ordered_json;

template <class T>
std::span<const T> leading(const std::vector<T>& items, size_t count) {
  return std::span(items).first(std::min(count, items.size()));
}

std::string_view field_or_unknown(const analysis::LineUse& use) {
  return use.field.empty() ? query::kUnknownLabel : use.field;
}

SharingJson hitm_json(const analysis::Sharing& sharing, const analysis::HitmCounts& counts) {
  if (!sharing.hitm) return nullptr;
  return {{"local", counts.local}, {"remote", counts.remote}};
}

SharingJson line_json(const analysis::Sharing& sharing, const analysis::ContendedLine& line) {
  SharingJson accesses = SharingJson::array();
  for (const auto& [use, tids, source_lines] : group_uses(line)) {
    accesses.push_back({{"offset", use.offset},
                        {"width", use.width},
                        {"object", use.object},
                        {"field", field_or_unknown(use)},
                        {"tids", tids},
                        {"loads", use.loads},
                        {"stores", use.stores},
                        {"locked", use.locked},
                        {"sym", use.function},
                        {"srclines", source_lines}});
  }
  return {{"address", format_address(line.address)},
          {"object", line.object},
          {"share", line.share},
          {"verdict", verdict_name(line.verdict)},
          {"remedy", line.remedy},
          {"cost", line.cost},
          {"samples", line.samples},
          {"watchpoint_hits", line.watchpoint_hits},
          {"hitm", hitm_json(sharing, line.hitm)},
          {"peer", sharing.hitm ? SharingJson(line.hitm.peer) : SharingJson()},
          {"accesses", accesses}};
}

SharingJson first_touches_json(const query::Report& report, size_t top) {
  SharingJson touches = SharingJson::array();
  for (const query::Table& table : report.tables) {
    for (const query::Row& row : table.rows.first(top)) {
      SharingJson touch;
      for (size_t k = 0; k < row.labels.size(); ++k)
        touch[std::string(report.query.keys[k]->name)] = row.labels[k];
      touch["faults"] = row.totals.cost;
      touches.push_back(std::move(touch));
    }
  }
  return touches;
}

}  // namespace

std::vector<SharedBytes> group_uses(const analysis::ContendedLine& line) {
  // First each thread's uses of the same bytes, then the threads that all write them or all do not.
  std::map<std::pair<uint32_t, uint32_t>, bool> writes;
  for (const analysis::LineUse& use : line.uses) writes[{use.offset, use.tid}] |= use.writes();
  std::vector<analysis::LineUse> uses = line.uses;
  std::ranges::stable_sort(uses, std::greater(), &analysis::LineUse::seen);
  std::map<std::pair<uint32_t, bool>, SharedBytes> groups;
  for (const analysis::LineUse& use : uses) {
    const auto [entry, added] =
        groups.try_emplace({use.offset, !writes[{use.offset, use.tid}]}, SharedBytes{use});
    SharedBytes& group = entry->second;
    if (!added) {
      group.use.loads += use.loads;
      group.use.stores += use.stores;
      group.use.seen += use.seen;
      group.use.cost += use.cost;
      group.use.locked = group.use.locked || use.locked;
    }
    const auto place = std::ranges::lower_bound(group.tids, use.tid);
    if (place == group.tids.end() || *place != use.tid) group.tids.insert(place, use.tid);
    if (std::ranges::count(group.source_lines, use.source_line) == 0)
      group.source_lines.push_back(use.source_line);
  }
  std::vector<SharedBytes> ordered;
  ordered.reserve(groups.size());
  for (auto& [key, group] : groups) ordered.push_back(std::move(group));
  return ordered;
}

std::string sharing_json(const SharingView& view) {
  constexpr std::array<std::string_view, 5> kConclusions = {
      "contended", "no-contention", "single-thread", "too-few-samples", "cannot-tell"};
  const analysis::Sharing& sharing = view.sharing;
  SharingJson out = {{"schema", 1},
                     {"source", source_name(sharing.source)},
                     {"conclusion", kConclusions.at(static_cast<size_t>(sharing.conclusion))},
                     {"summary", sharing.summary},
                     {"line_size", sharing.line_bytes},
                     {"samples", sharing.samples},
                     {"unit", sharing.unit},
                     {"cost", sharing.total_cost},
                     {"hitm", hitm_json(sharing, sharing.hitm.value_or(analysis::HitmCounts{}))},
                     {"lines", SharingJson::array()},
                     {"numa", sharing.hitm ? SharingJson::array() : SharingJson()}};
  for (const auto& line : leading(sharing.lines, view.top))
    out["lines"].push_back(line_json(sharing, line));
  for (const auto& [object, local, remote] : leading(view.localities, view.top)) {
    out["numa"].push_back({{"object", object}, {"local", local}, {"remote", remote}});
  }
  out["first_touch"] =
      view.first_touches ? first_touches_json(*view.first_touches, view.top) : SharingJson();
  return out.dump(1, ' ', true, SharingJson::error_handler_t::replace) + '\n';
}

std::string sharing_csv(const SharingView& view) {
  std::string out =
      "line,verdict,share,offset,width,object,field,tids,loads,stores,locked,sym,srcline\n";
  for (const analysis::ContendedLine& line : leading(view.sharing.lines, view.top)) {
    for (const auto& [use, tids, source_lines] : group_uses(line)) {
      out += fmt::format("{},{},{},{},{},{},{},{},{},{},{},{},{}\n", format_address(line.address),
                         verdict_name(line.verdict), line.share, use.offset, use.width,
                         csv_cell(use.object), csv_cell(field_or_unknown(use)),
                         fmt::join(tids, " "), use.loads, use.stores, use.locked ? "Yes" : "No",
                         csv_cell(use.function), csv_cell(use.source_line));
    }
  }
  return out;
}

}  // namespace memprof::render

#include "analysis/picture/plan.h"

namespace memprof::analysis {
namespace {

// For the whole page.
constexpr size_t kMostObjects = 200;
constexpr size_t kMostFields = 400;
constexpr size_t kMostPictureLines = 600;
constexpr size_t kMostDetails = 24;
// For each event.
constexpr size_t kMostLevels = 8;

}  // namespace

query::Keys PicturePlan::keys() {
  return query::parse_keys("variable,part,own_line,own_sym,mem");
}

PicturePlan::PicturePlan(const query::Report& report, size_t table, size_t table_count) {
  blank_.table = table;
  // Latencies are most of a row's size, and only their number matters here.
  std::vector<query::Row> rows(report.tables[table].rows.size());
  LevelSamples samples_by_level;
  for (size_t r = 0; r < rows.size(); ++r) {
    report.tables[table].rows.read(r, rows[r]);
    const query::Latencies latencies = std::exchange(rows[r].latencies, {});
    if (!latencies.empty()) samples_by_level[rows[r].identities[kLevel]] += latencies.samples();
  }
  choose_levels(samples_by_level);
  keep_costliest(report, rows, kObject + 1, kMostObjects / table_count);
  keep_costliest(report, rows, kField + 1, kMostFields / table_count);
  keep_costliest(report, rows, kFunction + 1, kMostPictureLines / table_count);
  const size_t named = blank_.objects.size();
  blank_.details.resize(std::min(named, kMostDetails / table_count) + 1);

  for (const query::Row& row : rows) {
    Path path = fold(row.identities);
    if (!leaves_.try_emplace(path, leaves_.size()).second) continue;
    const size_t object = path.empty() ? named : kept_.at({path[kObject]});
    if (object == blank_.objects.size()) blank_.objects.emplace_back();
    path.resize(kLevel);
    blank_.leaves.push_back({object, path[kField], path[kLine], path[kFunction]});
  }
}

PicturePlan::Place PicturePlan::place_of(const Path& path) const {
  const size_t leaf = leaves_.at(fold(path));
  const std::vector<query::Identity>& levels = blank_.levels;
  const size_t level = std::ranges::find(levels, path[kLevel]) - levels.begin();
  return {leaf, std::min(blank_.leaves[leaf].object, blank_.details.size() - 1),
          std::min(level, kMostLevels - 1)};
}

PicturePlan::Path PicturePlan::fold(const Path& path) const {
  Path start = path;
  while (!start.empty() && !kept_.contains(start)) start.pop_back();
  return start;
}

void PicturePlan::keep_costliest(const query::Report& report, std::span<const query::Row> all,
                                 size_t key_count, size_t limit) {
  const query::Table& table = report.tables[blank_.table];
  std::vector<query::Row> rows = query::roll_up(all, key_count);
  report.rank(table, rows);
  size_t count = 0;
  for (const query::Row& row : rows) {
    if (count == limit) break;
    if (key_count == 1) {
      blank_.objects.push_back({row.identities[kObject], row.blocks, row.bytes});
    } else if (fold(row.identities).size() < std::min<size_t>(key_count - 1, kField + 1)) {
      continue;  // What it would go beneath was not kept.
    }
    kept_.emplace(row.identities, count++);
  }
}

void PicturePlan::choose_levels(const LevelSamples& samples) {
  std::vector<query::Identity>& levels = blank_.levels;
  for (const auto& entry : samples) levels.push_back(entry.first);
  std::ranges::stable_sort(levels, std::greater(),
                           [&](const auto& name) { return samples.at(name); });
  if (levels.size() <= kMostLevels) return;
  levels.resize(kMostLevels);
  levels.back() = {};
}

}  // namespace memprof::analysis

// A first pass is an ordinary report, which tells what is worth keeping. A second adds each sample
// to its place in time.

#include "analysis/picture/picture.h"

#include "analysis/picture/layouts.h"
#include "analysis/picture/plan.h"
#include "base/parallel.h"
#include "query/keys/scan.h"
#include "query/table/grouping.h"

namespace memprof::analysis {
namespace {

constexpr size_t kMostEvents = 6;
constexpr size_t kMostLayouts = 12;

void add_series(SliceSums& sum, const SliceSums& more) {
  std::ranges::transform(sum, more, sum.begin(), std::plus());
}

size_t bucket_of(uint64_t latency) {
  const size_t power = std::bit_width(latency) - 1;
  const size_t half = power == 0 ? 0 : latency >> (power - 1) & 1;
  return std::min(2 * power + half, kLatencyBuckets - 1);
}

/// One worker's share of one profile.
class Painter {
 public:
  Painter(const Picture& picture, std::span<const PicturePlan> plans,
          const query::Directory& directory, const profile::Profile& profile)
      : plans_(plans),
        directory_(directory),
        profile_(profile),
        keys_(picture.report.query.keys),
        with_waiting_(picture.report.query.with_waiting),
        columns_per_ns_(HeatMap::kColumns / (static_cast<double>(picture.duration_ns) + 1)) {
    for (const Event& event : profile.run().events) {
      const auto shows = [&](const PicturePlan& plan) {
        const query::Table& table = picture.report.tables[plan.blank().table];
        return event.role == Event::Role::kFaultCost ? picture.report.ranks_by_waiting(table)
                                                     : query::share_a_table(table.event, event);
      };
      plan_of_event_.push_back(std::ranges::find_if(plans, shows) - plans.begin());
    }
    for (const PicturePlan& plan : plans) {
      events_.push_back(plan.blank());
      fields_.emplace_back(plan.blank().leaves.size(), kNoField);
    }
  }

  void add(profile::View& view) {
    for (size_t k = 0; k < ids_.size(); ++k) {
      ids_[k].resize(view.size());
      keys_[k]->ids(view, ids_[k]);
    }
    const auto costs = view.costs();
    for (size_t i = 0; i < costs.size(); ++i) {
      const size_t plan = plan_of_event_[view.batch()[Column::kEvent][i]];
      if (plan < plans_.size()) add_sample(events_[plan], place_of(plan, i), view, i, costs[i]);
    }
  }

  /// Adds to `sum`, and notes where each leaf lies in its type unless another profile has.
  void pour(size_t plan, EventPicture& sum, std::span<NamedPlace> places) const {
    const EventPicture& mine = events_[plan];
    add_series(sum.faults, mine.faults);
    for (size_t leaf = 0; leaf < sum.leaves.size(); ++leaf) {
      add_series(sum.leaves[leaf].cost, mine.leaves[leaf].cost);
      add_series(sum.leaves[leaf].samples, mine.leaves[leaf].samples);
      add_series(sum.leaves[leaf].lost, mine.leaves[leaf].lost);
      if (fields_[plan][leaf] != kNoField) note_place(places[leaf], fields_[plan][leaf]);
    }
    for (size_t i = 0; i < sum.details.size(); ++i) {
      sum.details[i].by_address += mine.details[i].by_address;
      sum.details[i].by_page_offset += mine.details[i].by_page_offset;
      for (const auto& [cell, sums] : mine.details[i].latencies) {
        add_series(sum.details[i].latencies[cell].samples, sums.samples);
        add_series(sum.details[i].latencies[cell].weights, sums.weights);
      }
    }
  }

 private:
  /// The ids under each key, and last the plan.
  using Ids = std::array<query::LabelId, PicturePlan::kKeyCount + 1>;
  static constexpr query::LabelId kNoField = UINT64_MAX;

  /// The lowest place wins, so that the result does not depend on the workers.
  void note_place(NamedPlace& known, query::LabelId field) const {
    const naming::TypedOffset place = query::field_of(field);
    const bool lower =
        known.profile == &profile_ &&
        field < query::name_id(query::NameKind::kField, known.at.offset, known.at.type);
    if (known.profile == nullptr || lower) known = {&profile_, place};
  }

  PicturePlan::Place place_of(size_t plan, size_t sample) {
    Ids ids;
    for (size_t k = 0; k < ids_.size(); ++k) ids[k] = ids_[k][sample];
    ids.back() = plan;
    if (const auto known = places_.find(ids); known != places_.end()) return known->second;

    PicturePlan::Path path(ids_.size());
    for (size_t k = 0; k < path.size(); ++k) path[k] = directory_.of(profile_, *keys_[k], ids[k]);
    const PicturePlan::Place place = plans_[plan].place_of(path);
    if (const query::LabelId field = ids[PicturePlan::kField]; query::has_place(field)) {
      fields_[plan][place.leaf] = std::min(
          fields_[plan][place.leaf],
          query::name_id(query::NameKind::kField, query::low_of(field), query::high_of(field)));
    }
    return places_[ids] = place;
  }

  void add_sample(EventPicture& picture, PicturePlan::Place place, profile::View& view, size_t i,
                  uint64_t cost) const {
    const Batch& batch = view.batch();
    const uint64_t time_ns = batch[Column::kTime][i];
    const auto since_ns = static_cast<double>(time_ns - std::min(time_ns, profile_.run().start_ns));
    const auto column =
        static_cast<size_t>(std::min(since_ns * columns_per_ns_, HeatMap::kColumns - 1.0));
    const size_t slice = column / (HeatMap::kColumns / kTimeSlices);
    uint64_t& lost = picture.leaves[place.leaf].lost[slice];
    if (view.event_of(i).role == Event::Role::kFaultCost) {
      lost += cost;
      picture.faults[slice] += cost;
      return;
    }
    if (with_waiting_) lost += view.judgements()[i].waiting_part(cost);
    picture.leaves[place.leaf].cost[slice] += cost;
    ++picture.leaves[place.leaf].samples[slice];

    ObjectDetail& detail = picture.details[place.detail];
    if (const uint64_t latency = batch[Column::kLatency][i]; latency != 0) {
      LatencySums& sums = detail.latencies[{place.level, bucket_of(latency)}];
      ++sums.samples[slice];
      sums.weights[slice] += query::Totals::latency_weight(batch[Column::kPeriod][i]);
    }
    const bool has_address = (batch[Column::kFlags][i] & (kHasAddress | kBaseOnly)) == kHasAddress;
    if (has_address && &detail != &picture.details.back()) {
      detail.by_address.add(batch[Column::kAddr][i], column, cost);
      detail.by_page_offset.add(batch[Column::kAddr][i] & (profile_.run().machine.page_bytes() - 1),
                                column, cost);
    }
  }

  std::span<const PicturePlan> plans_;
  const query::Directory& directory_;
  const profile::Profile& profile_;
  query::Keys keys_;
  bool with_waiting_;
  double columns_per_ns_;
  std::vector<size_t> plan_of_event_;  ///< Past the last plan for an event that is not shown.
  std::vector<EventPicture> events_;
  std::vector<std::vector<query::LabelId>> fields_;  ///< By plan and leaf.
  std::array<std::vector<query::LabelId>, PicturePlan::kKeyCount> ids_;
  tsl::robin_map<Ids, PicturePlan::Place, query::IdsHash> places_;
};

std::vector<PicturePlan> plan_busiest_tables(const query::Report& report) {
  std::vector<size_t> tables;
  for (size_t t = 0; t < report.tables.size(); ++t) {
    if (report.tables[t].totals.samples != 0) tables.push_back(t);
  }
  std::ranges::stable_sort(tables, std::greater(),
                           [&](size_t t) { return report.tables[t].totals.samples; });
  tables.resize(std::min(tables.size(), kMostEvents));
  std::ranges::sort(tables);
  std::vector<PicturePlan> plans;
  plans.reserve(tables.size());
  for (const size_t table : tables) plans.emplace_back(report, table, tables.size());
  return plans;
}

void add_object_callers(Picture& picture, std::span<const profile::Profile> profiles) {
  const query::Query& query = picture.report.query;
  auto tables = build_caller_trees(profiles, {{query.keys[PicturePlan::kObject]}, query.filter});
  for (EventPicture& event : picture.events) {
    for (PictureObject& object : event.objects) {
      object.callers = std::move(tables[event.table][{object.identity}]);
    }
  }
}

}  // namespace

Picture build_picture(std::span<const profile::Profile> profiles, const query::Filter& filter) {
  const bool is_judged = std::ranges::any_of(profiles, [](const profile::Profile& profile) {
    return !profile.time_judgements().groups.empty();
  });
  Picture picture = {query::build_report(profiles, {.keys = PicturePlan::keys(),
                                                    .filter = filter,
                                                    .with_waiting = is_judged,
                                                    .ranks_by_waiting = is_judged})};
  for (const profile::Profile& profile : profiles) {
    const Run& run = profile.run();
    picture.duration_ns =
        std::max(picture.duration_ns, run.end_ns - std::min(run.start_ns, run.end_ns));
  }
  const std::vector<PicturePlan> plans = plan_busiest_tables(picture.report);
  std::vector<std::vector<NamedPlace>> places;
  for (const PicturePlan& plan : plans) {
    picture.events.push_back(plan.blank());
    places.emplace_back(plan.blank().leaves.size());
  }

  const query::Directory directory(profiles);
  const ColumnSet columns = query::columns_of(picture.report.query.keys) |
                            (is_judged ? profile::kJudgementColumns : profile::kCostColumns);
  for (const profile::Profile& profile : profiles) {
    std::vector painters(worker_count(), Painter(picture, plans, directory, profile));
    query::scan(profile, filter, columns, painters.size(),
                [&](size_t worker, profile::View& view) { painters[worker].add(view); });
    for (const Painter& painter : painters) {
      for (size_t i = 0; i < plans.size(); ++i) painter.pour(i, picture.events[i], places[i]);
    }
  }
  for (size_t i = 0; i < plans.size(); ++i) {
    add_layouts(picture.events[i], directory, places[i], kMostLayouts / plans.size());
  }
  if (query::has_call_paths(profiles)) add_object_callers(picture, profiles);
  return picture;
}

}  // namespace memprof::analysis

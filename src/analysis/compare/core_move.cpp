#include "analysis/compare/core_move.h"

#include <algorithm>
#include <cmath>

#include "base/share.h"

namespace memprof::analysis {
namespace {

/// A small core is taken to need at most this many times as long as a big one.
constexpr double kMostSlowdown = 3;
constexpr double kMarginalShare = 0.02;

}  // namespace

std::optional<double> time_on_small_cores(const profile::Profile& profile,
                                          const query::Filter& filter) {
  const std::vector<uint32_t>& small_cpus = profile.run().machine.small_cpus;
  if (small_cpus.empty() || !has_time(profile.run().events)) return std::nullopt;
  for (const query::Table& table :
       query::build_report({&profile, 1}, {query::parse_keys("cpu"), filter}).tables) {
    if (!samples_time(table.event.source)) continue;
    uint64_t small_ns = 0;
    uint64_t known_ns = 0;
    for (const query::Row& row : table.rows.all()) {
      if (row.identities[0].is_blank()) continue;
      known_ns += row.totals.cost;
      if (std::ranges::count(small_cpus, row.identities[0].number()) != 0)
        small_ns += row.totals.cost;
    }
    if (known_ns != 0) return share_of(small_ns, known_ns);
  }
  return std::nullopt;
}

std::optional<double> small_core_share(const Survey& survey) {
  if (!survey.on_small_cores.values.empty()) return survey.on_small_cores.mean();
  uint64_t small = 0;
  uint64_t big = 0;
  for (const SurveyTable& table : survey.tables) {
    if (is_of_small_cores(table.event)) small += table.samples;
    if (table.event.name.starts_with("cpu_core/")) big += table.samples;
  }
  return small + big != 0 ? std::optional(share_of(small, small + big)) : std::nullopt;
}

bool CoreMove::explains(double before, double after) const {
  return after > before ? std::isinf(raised) || after <= before * raised
                        : std::isinf(lowered) || before <= after * lowered;
}

CoreMove core_move(const Survey& before, const Survey& after, const SurveyTable& was,
                   const SurveyTable& is) {
  if (is_of_small_cores(was.event) != is_of_small_cores(is.event)) return {HUGE_VAL, HUGE_VAL};
  const std::optional<double> then = small_core_share(before);
  const std::optional<double> now = small_core_share(after);
  if (!then || !now || (is.unit != "ns" && !is_hardware(after.source))) return {};
  double ratio = 0;
  if (is.unit == "ns") {
    const auto work_in_a_second = [](double small) { return 1 - small + small / kMostSlowdown; };
    ratio = work_in_a_second(*then) / work_in_a_second(*now);
  } else {
    const double old_part = is_of_small_cores(is.event) ? *then : 1 - *then;
    const double new_part = is_of_small_cores(is.event) ? *now : 1 - *now;
    if (std::min(old_part, new_part) < kMarginalShare) {
      return {HUGE_VAL, HUGE_VAL, std::max(old_part, new_part) < kMarginalShare};
    }
    ratio = new_part / old_part;
  }
  return {std::max(ratio, 1.0), std::max(1 / ratio, 1.0)};
}

}  // namespace memprof::analysis

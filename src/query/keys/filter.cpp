#include "query/keys/filter.h"

#include <algorithm>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

namespace memprof::query {
namespace {

Keys keys_of(const Filter& filter) {
  Keys keys;
  for (const Condition& condition : filter.conditions) keys.push_back(condition.key);
  return keys;
}

std::string_view suffix_of(LatencyUnit unit) {
  return unit == LatencyUnit::kCycles ? "cyc" : "ns";
}

}  // namespace

Condition parse_condition(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos || trim(text.substr(equals + 1)).empty()) {
    fail_usage("'{}' is not a condition; write KEY=VALUE, as in dso_daddr=[heap] or sym='parse*'",
               text);
  }
  const bool is_negated = text.substr(0, equals).ends_with('!');
  return {&key_named(trim(text.substr(0, equals - (is_negated ? 1 : 0)))),
          std::string(trim(text.substr(equals + 1))), is_negated};
}

std::string Condition::text() const {
  return fmt::format("{}{}={}", key->name, is_negated ? "!" : "", pattern);
}

TimeRange parse_time_range(std::string_view text) {
  const size_t comma = text.find(',');
  if (comma == std::string_view::npos || trim(text) == ",") {
    fail_usage(
        "'{}' is not a range of time; write START,END in seconds from the start, as in 1.5,3 or "
        "200ms, or ,3",
        text);
  }
  const auto moment = [](std::string_view part, uint64_t otherwise) {
    return trim(part).empty() ? otherwise : parse_duration_ns(trim(part), kSecondNs);
  };
  const TimeRange range = {moment(text.substr(0, comma), 0),
                           moment(text.substr(comma + 1), UINT64_MAX)};
  if (range.end_ns <= range.start_ns)
    fail_usage("the range '{}' ends before it starts; give the earlier time first", text);
  return range;
}

std::string TimeRange::text() const {
  const auto seconds = [](uint64_t ns) {
    return fmt::format("{}", static_cast<double>(ns) / kSecondNs);
  };
  return seconds(start_ns) + ',' + (end_ns != UINT64_MAX ? seconds(end_ns) : "");
}

MinimumWeight parse_minimum_weight(std::string_view text) {
  const std::string_view whole = trim(text);
  const size_t digits = std::min(whole.find_first_not_of("0123456789"), whole.size());
  const auto value = parse_unsigned(whole.substr(0, digits));
  const std::string_view unit = trim(whole.substr(digits));
  if (value && unit.empty()) return {*value};
  if (value && unit == "ns") return {*value, LatencyUnit::kProbedNs};
  if (value && (unit == "cyc" || unit == "cycles")) return {*value, LatencyUnit::kCycles};
  fail_usage("'{}' is not a latency; write a whole number, as in 100, 100cyc or 40ns", text);
}

std::string_view how_to_measure_in_hardware(Source source) {
  return is_hardware(source) ? "this CPU does not report that for this event"
                             : "a CPU with PEBS, IBS or SPE measures that (see memprof doctor)";
}

std::string_view how_to_measure_latency(Source source) {
  if (!samples_time(source)) return how_to_measure_in_hardware(source);
  return "no load was probed; that takes x86-64, the agent, and a CPU that the thread has to "
         "itself (try memprof record --probe), or else PEBS, IBS or SPE";
}

ColumnSet Filter::columns() const {
  return columns_of(keys_of(*this)) |
         (minimum_weight ? ColumnSet{Column::kEvent, Column::kLatency} : ColumnSet{}) |
         (time ? ColumnSet{Column::kTime} : ColumnSet{}) |
         (skips_own_time ? ColumnSet{Column::kFlags} : ColumnSet{});
}

naming::Detail Filter::detail() const {
  return detail_of(keys_of(*this));
}

void Filter::check(const profile::Profile& profile) const {
  for (const Condition& condition : conditions) {
    if (condition.key->values == Key::Values::kPaths &&
        std::ranges::none_of(profile.run().events, &Event::has_callers)) {
      fail("--where {} needs call paths, and {} has none; record with -g", condition.key->name,
           profile.name());
    }
  }
  const uint64_t length_ns =
      profile.run().end_ns - std::min(profile.run().start_ns, profile.run().end_ns);
  if (time && time->start_ns > length_ns) {
    fail("--time {} starts after the end of {}, which lasts {}; count from its first sample",
         time->text(), profile.name(), format_duration(static_cast<double>(length_ns)));
  }
  if (!minimum_weight) return;
  LatencyUnit unit = LatencyUnit::kNone;
  for (const Event& event : profile.run().events) {
    if (event.latency_unit == LatencyUnit::kNone) continue;
    unit = event.latency_unit;
    if (minimum_weight->unit == LatencyUnit::kNone || minimum_weight->unit == unit) return;
  }
  if (unit != LatencyUnit::kNone) {
    fail_usage("--min-weight is in {}, but the latencies in {} are in {}; give it in that unit",
               suffix_of(minimum_weight->unit), profile.name(), suffix_of(unit));
  }
  if (minimum_weight->value == 0) return;
  fail("--min-weight needs latencies, and {} has none; {}", profile.name(),
       how_to_measure_latency(profile.run().source()));
}

void Sieve::apply(profile::View& view) {
  if (filter_.empty()) return;
  constexpr size_t kMostVerdicts = 1 << 18;
  wanted_.assign(view.size(), 1);
  ids_.resize(view.size());
  if (filter_.minimum_weight) {
    const auto latencies = view.batch()[Column::kLatency];
    // Beside the hardware's latencies there may be the probe's, and a bare number is in cycles.
    LatencyUnit unit = filter_.minimum_weight->unit;
    if (unit == LatencyUnit::kNone && is_hardware(view.profile().run().source()))
      unit = LatencyUnit::kCycles;
    for (size_t i = 0; i < wanted_.size(); ++i) {
      const bool counts = unit == LatencyUnit::kNone || unit == view.event_of(i).latency_unit;
      wanted_[i] = (counts ? latencies[i] : 0) >= filter_.minimum_weight->value ? 1 : 0;
    }
  }
  for (size_t i = 0; filter_.skips_own_time && i < wanted_.size(); ++i) {
    if ((view.batch()[Column::kFlags][i] & kOwnTime) != 0) wanted_[i] = 0;
  }
  if (filter_.time) {
    const auto times = view.batch()[Column::kTime];
    for (size_t i = 0; i < wanted_.size(); ++i) {
      const uint64_t since_ns = times[i] - std::min(times[i], view.profile().run().start_ns);
      if (since_ns < filter_.time->start_ns || since_ns >= filter_.time->end_ns) wanted_[i] = 0;
    }
  }
  for (size_t n = 0; n < verdicts_.size(); ++n) {
    const auto& [key, pattern, is_negated] = filter_.conditions[n];
    HashMap<LabelId, bool>& verdicts = verdicts_[n];
    if (verdicts.size() > kMostVerdicts) verdicts.clear();
    key->ids(view, ids_);
    for (size_t i = 0; i < wanted_.size(); ++i) {
      if (wanted_[i] == 0) continue;
      const auto [verdict, added] = verdicts.try_emplace(ids_[i]);
      if (added)
        verdict.value() =
            matches(pattern, directory_.of(view.profile(), *key, ids_[i])) != is_negated;
      wanted_[i] = verdict->second ? 1 : 0;
    }
  }
  view.keep(wanted_);
}

}  // namespace memprof::query

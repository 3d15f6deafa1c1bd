#include "render/wording/table_header.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/text.h"
#include "render/wording/empty_cause.h"
#include "render/wording/numbers.h"

namespace memprof::render {
namespace {

using query::Table;

std::string describe_cost(const Table& table) {
  const std::string_view unit = cost_unit(table.event);
  const std::string cost = format_cost(static_cast<double>(table.totals.cost), unit);
  if (unit == "ns") return cost + " of CPU time";
  if (unit == "cycles" && counts_cycles(table.event)) return cost + " of latency x period";
  if (unit == "cycles") return cost + " cycles (latency x period)";
  return fmt::format("{} {}", cost, unit);
}

std::string describe_addresses(const Table& table) {
  const query::Coverage& known = table.coverage;
  const uint64_t accesses = known.exact + known.inferred + known.none;
  std::string line =
      fmt::format("Addresses: {} exact, {} inferred, {} none", percent(known.exact, accesses),
                  percent(known.inferred, accesses), percent(known.none, accesses));
  if (is_hardware(table.event.source)) {
    line += fmt::format(". Exact IP: {}", percent(known.exact_ip, table.totals.samples));
  }
  if (samples_time(table.event.source)) {
    line += fmt::format(". At memory accesses: {} of the time",
                        percent(known.access_cost, table.totals.cost));
  }
  return line + ".";
}

std::string describe_filter(const query::Filter& filter) {
  std::vector<std::string> parts;
  parts.reserve(filter.conditions.size() + 1);
  for (const query::Condition& condition : filter.conditions) parts.push_back(condition.text());
  if (const auto& time = filter.time) {
    const auto seconds = [](uint64_t ns) {
      return fmt::format("{:g} s", static_cast<double>(ns) / kSecondNs);
    };
    parts.push_back(fmt::format("time is from {} to {}", seconds(time->start_ns),
                                time->end_ns != UINT64_MAX ? seconds(time->end_ns) : "the end"));
  }
  if (filter.minimum_weight)
    parts.push_back(fmt::format("weight>={}", filter.minimum_weight->value));
  return fmt::format("Only where {}; shares are of what is left.", fmt::join(parts, " and "));
}

}  // namespace

std::vector<std::string> table_header(const query::Report& report, const Table& table) {
  const Event& event = table.event;
  const std::string source =
      event.source == Source::kOther ? "" : fmt::format(" ({})", source_name(event.source));
  std::vector<std::string> lines = {fmt::format("{}{}: {}, {}, {}.", event.name, source,
                                                counted(table.totals.samples, "sample"),
                                                describe_cost(table), describe_losses(event.lost))};
  if (event.has_addresses && table.totals.samples != 0) lines.push_back(describe_addresses(table));
  if (event.latency_threshold != 0 && event.source == Source::kSpe) {
    lines.push_back(
        fmt::format("Latency threshold: only accesses of {} cycles or more are sampled.",
                    event.latency_threshold));
  } else if (event.latency_threshold != 0) {
    lines.push_back(fmt::format("Latency threshold: only loads slower than {} cycles are sampled.",
                                event.latency_threshold));
  } else if (event.source == Source::kIbs && cost_includes_latency(event)) {
    lines.push_back(
        fmt::format("Latency threshold: none; only loads that miss L1 have a latency, here {}.",
                    counted(table.coverage.with_latency, "sample")));
  }
  if (counts_cycles(event) && cost_includes_latency(event)) {
    lines.emplace_back(
        "IBS counted cycles, so costs give only rough shares; with cnt_ctl=1 it counts "
        "operations.");
  }
  if (event.latency_unit == LatencyUnit::kProbedNs && table.coverage.load_cost != 0) {
    const query::Coverage& known = table.coverage;
    lines.push_back(fmt::format("Latencies: probed, in ns, for {} of the time at loads{}.",
                                percent(known.measured_cost, known.load_cost),
                                known.measured_cost < known.load_cost / 2
                                    ? "; `record --probe` probes more often than the default"
                                    : ""));
  }
  if (report.unsampled_ns != 0 && !event.has_kernel) {
    lines.push_back(fmt::format("Not sampled: {} of CPU time in the kernel.",
                                format_duration(static_cast<double>(report.unsampled_ns))));
  }
  if (report.query.perf_weights && is_hardware(event.source)) {
    lines.emplace_back("Shares are of perf's weight, which leaves the period out.");
  }
  if (!report.query.filter.empty()) lines.push_back(describe_filter(report.query.filter));
  return lines;
}

std::string why_empty(const query::Report& report) {
  const EmptyCause cause = report.why_empty.value_or(EmptyCause::kNone);
  if (cause != EmptyCause::kNone)
    return fmt::format("No samples: {}.", describe_empty_cause(cause));
  return report.query.filter.empty()
             ? "No samples; record a longer run, or sample more often with -F."
             : "No sample passes the filter.";
}

std::string joined_headings(const query::Keys& keys) {
  std::vector<std::string_view> headings;
  for (const query::Key* key : keys) headings.push_back(key->heading);
  return fmt::format("{}", fmt::join(headings, " / "));
}

std::string describe_losses(const Losses& lost) {
  std::vector<std::string> parts;
  if (lost.ring != 0) parts.push_back(format_count(lost.ring) + " lost to a full ring");
  if (lost.hardware != 0) parts.push_back(format_count(lost.hardware) + " lost before the ring");
  if (lost.gaps != 0) parts.push_back(counted(lost.gaps, "gap") + " at a full ring");
  if (lost.collisions != 0) parts.push_back("at least " + counted(lost.collisions, "collision"));
  if (parts.empty()) parts.emplace_back("none lost");
  if (lost.throttled != 0) parts.push_back("throttled " + counted(lost.throttled, "time"));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string_view latency_unit_name(const Event& event) {
  return event.latency_unit == LatencyUnit::kProbedNs ? "ns" : "cycles";
}

}  // namespace memprof::render

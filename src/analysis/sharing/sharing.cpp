#include "analysis/sharing/sharing.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "analysis/sharing/line_search.h"
#include "base/error.h"
#include "base/text.h"

namespace memprof::analysis {
namespace {

constexpr uint64_t kLeastSamples = 50;

bool can_show_sharing(const Event& event) {
  const bool sees_loads = is_hardware(event.source) && event.operation != Operation::kStore;
  return event.role == Event::Role::kCost && event.has_addresses &&
         (sees_loads || samples_time(event.source));
}

std::pair<Sharing::Conclusion, std::string> conclude(const Sharing& sharing, const Census& census,
                                                     bool able) {
  using enum Sharing::Conclusion;
  const std::string samples = format_count(census.samples);
  if (!sharing.lines.empty()) {
    const auto falsely =
        std::ranges::count_if(sharing.lines, has_false_sharing, &ContendedLine::verdict);
    return {kContended,
            fmt::format("{} contended cache line{}, {} with false sharing.", sharing.lines.size(),
                        sharing.lines.size() == 1 ? "" : "s", falsely)};
  }
  if (!able) {
    return {kCannotTell,
            "This recording cannot show contention; that takes sampled loads with their addresses, "
            "from the pebs, ibs, timer or signal source on x86-64."};
  }
  if (census.samples < kLeastSamples) {
    return {kTooFewSamples,
            fmt::format("Too few samples to tell ({}); record a longer run, or sample more often "
                        "with -F.",
                        samples)};
  }
  if (!census.threads.several)
    return {kSingleThread, "Only one thread ran, so no cache line was contended."};
  if (!census.cpus.several && census.cpus.first != kUnknownCpu) {
    return {kCannotTell,
            "All threads ran on one CPU, where they cannot contend; record with two or more free."};
  }
  std::string text = fmt::format("No contended cache line in {} samples.", samples);
  if (sharing.source == Source::kIbs)
    text += " Zen 3 reports no HITM; there, record with --source timer.";
  if (sharing.source == Source::kSignal)
    text += " The signal source can miss a writer that costs little itself.";
  return {kNoContention, text};
}

}  // namespace

std::string_view verdict_name(SharingVerdict verdict) {
  constexpr std::array<std::string_view, 4> kNames = {"false-sharing", "true-sharing", "both",
                                                      "unclear"};
  return kNames.at(static_cast<size_t>(verdict));
}

HitmCounts& HitmCounts::operator+=(const HitmCounts& other) {
  local += other.local;
  remote += other.remote;
  peer += other.peer;
  return *this;
}

Sharing find_sharing(std::span<const profile::Profile> profiles, const SharingQuery& query) {
  Sharing sharing = {.line_bytes = query.line_bytes};
  Census census;
  bool able = false;
  for (const profile::Profile& profile : profiles) {
    const Source source = profile.run().source();
    if (able && is_hardware(source) != is_hardware(sharing.source)) {
      fail("{} has costs of another kind than the recordings before it; look at it alone",
           profile.name());
    }
    sharing.source = source;
    if (std::ranges::none_of(profile.run().events, can_show_sharing)) continue;
    able = true;
    FoundLines found = search_lines(profile, query);
    // Threads of different runs never met.
    found.census.threads.first.reset();
    census.add(found.census);
    std::ranges::move(found.lines, std::back_inserter(sharing.lines));
  }
  sharing.unit = is_hardware(sharing.source) ? "cycles" : "ns";
  sharing.samples = census.samples;
  sharing.remote_samples = census.remote_samples;
  sharing.total_cost = census.cost;
  if (able && is_hardware(sharing.source)) sharing.hitm = census.hitm;
  for (ContendedLine& line : sharing.lines) {
    line.share =
        static_cast<double>(line.cost) / static_cast<double>(std::max<uint64_t>(census.cost, 1));
  }
  std::ranges::stable_sort(sharing.lines, std::greater(), &ContendedLine::cost);
  std::tie(sharing.conclusion, sharing.summary) = conclude(sharing, census, able);
  return sharing;
}

}  // namespace memprof::analysis

#include "analysis/sharing/sharing.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <set>

#include "analysis/sharing/line_search.h"
#include "base/error.h"

namespace memprof::analysis {
namespace {

constexpr uint64_t kLeastSamples = 50;

Sharing::Conclusion conclude(const Sharing& sharing, const Census& census) {
  using enum Sharing::Conclusion;
  if (!sharing.lines.empty()) return kContended;
  if (!sharing.has_addresses) return kCannotTell;
  if (census.samples < kLeastSamples) return kTooFewSamples;
  if (!census.threads.several) return kSingleThread;
  if (sharing.goes_by_snoops && !census.has_snoops) return kCannotTell;
  return census.cpus.several || census.cpus.first == kUnknownCpu ? kNoContention : kCannotTell;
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

std::vector<query::Identity> ContendedLine::fields_to_separate() const {
  std::set<query::Identity, query::ShownOrder> fields;
  for (const size_t use : uses_to_separate) {
    if (!uses[use].field.empty()) fields.insert(uses[use].field);
  }
  return {fields.begin(), fields.end()};
}

bool can_show_sharing(const Event& event) {
  const bool sees_loads = is_hardware(event.source) && event.operation != Operation::kStore;
  return event.role == Event::Role::kCost && event.has_addresses &&
         (sees_loads || samples_time(event.source));
}

Sharing find_sharing(std::span<const profile::Profile> profiles, SharingQuery query) {
  if (query.line_bytes == 0) query.line_bytes = profiles.front().run().machine.line_bytes();
  Sharing sharing = {.line_bytes = query.line_bytes};
  const query::Directory directory(profiles);
  Census census;
  for (const profile::Profile& profile : profiles) {
    if (sharing.has_addresses && goes_by_snoops(profile.run()) != sharing.goes_by_snoops) {
      fail("{} has costs of another kind than the recordings before it; look at it alone",
           profile.name());
    }
    sharing.source = profile.run().source();
    sharing.goes_by_snoops = goes_by_snoops(profile.run());
    if (std::ranges::none_of(profile.run().events, can_show_sharing)) continue;
    sharing.has_addresses = true;
    FoundLines found = search_lines(profile, directory, query);
    // Threads of different runs never met.
    found.census.threads.first.reset();
    census.add(found.census);
    std::ranges::move(found.lines, std::back_inserter(sharing.lines));
  }
  sharing.unit = sharing.goes_by_snoops ? "cycles" : "ns";
  sharing.samples = census.samples;
  sharing.remote_samples = census.remote_samples;
  sharing.total_cost = census.cost;
  if (census.has_snoops) sharing.hitm = census.hitm;
  for (ContendedLine& line : sharing.lines) {
    line.share =
        static_cast<double>(line.cost) / static_cast<double>(std::max<uint64_t>(census.cost, 1));
  }
  std::ranges::stable_sort(sharing.lines, std::greater(), &ContendedLine::cost);
  sharing.conclusion = conclude(sharing, census);
  return sharing;
}

}  // namespace memprof::analysis

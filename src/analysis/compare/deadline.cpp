#include "analysis/compare/deadline.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/clock.h"
#include "query/keys/scan.h"

namespace memprof::analysis {
namespace {

struct Lifetime {
  uint64_t samples = 0;
  uint64_t first_ns = UINT64_MAX;
  uint64_t last_ns = 0;
};

/// The first and last samples fall a little within the time, and the last turn ends a little after
/// it.
uint64_t round_near(uint64_t length_ns, uint64_t samples) {
  constexpr auto kRoundMilliseconds = std::to_array<uint64_t>(
      {100, 200, 250, 300, 400, 500, 600, 700, 750, 800, 1000, 1200, 1500, 2500});
  const uint64_t gaps_ns = 3 * length_ns / std::max<uint64_t>(samples, 1) + kMillisecondNs;
  const auto is_near = [&](uint64_t round_ns) {
    return length_ns + gaps_ns + round_ns / 400 >= round_ns &&
           length_ns <= round_ns + round_ns / 60 + 2 * kMillisecondNs;
  };
  for (const uint64_t milliseconds : kRoundMilliseconds) {
    if (is_near(milliseconds * kMillisecondNs)) return milliseconds * kMillisecondNs;
  }
  // Longer runs are given in whole seconds up to five, and then in fives.
  const uint64_t grain_ns = length_ns < 6 * kSecondNs ? kSecondNs : 5 * kSecondNs;
  const uint64_t round_ns = (length_ns + grain_ns / 2) / grain_ns * grain_ns;
  return is_near(round_ns) && length_ns < round_ns + grain_ns / 20 ? round_ns : 0;
}

}  // namespace

uint64_t round_length_ns(const profile::Profile& profile) {
  HashMap<uint64_t, Lifetime> by_instruction;
  uint64_t samples = 0;
  query::scan(profile, {}, {Column::kEvent, Column::kIp, Column::kTime}, 1,
              [&](size_t /*worker*/, profile::View& view) {
                for (size_t i = 0; i < view.size(); ++i) {
                  if (view.event_of(i).role != Event::Role::kCost) continue;
                  const uint64_t time_ns = view.batch()[Column::kTime][i];
                  Lifetime& life = by_instruction[view.batch()[Column::kIp][i]];
                  life = {life.samples + 1, std::min(life.first_ns, time_ns),
                          std::max(life.last_ns, time_ns)};
                  ++samples;
                }
              });
  Lifetime busiest;
  for (const auto& [ip, life] : by_instruction) {
    if (life.samples > busiest.samples) busiest = life;
  }
  constexpr uint64_t kLeastSamples = 50;
  if (busiest.samples < kLeastSamples) return 0;
  const uint64_t of_loop = round_near(busiest.last_ns - busiest.first_ns, busiest.samples);
  return of_loop != 0 ? of_loop
                      : round_near(profile.run().end_ns - profile.run().start_ns, samples);
}

uint64_t common_deadline_ns(std::span<const uint64_t> round_lengths_ns) {
  if (round_lengths_ns.size() < 3) return 0;
  for (const uint64_t length_ns : round_lengths_ns.first(3)) {
    if (length_ns != 0 &&
        5 * std::ranges::count(round_lengths_ns, length_ns) >= 4 * std::ssize(round_lengths_ns))
      return length_ns;
  }
  return 0;
}

}  // namespace memprof::analysis

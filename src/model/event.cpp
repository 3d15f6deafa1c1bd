#include "model/event.h"

#include <algorithm>
#include <array>

namespace memprof {
namespace {

constexpr std::array<std::string_view, 7> kSourceNames = {"other",  "pebs",   "ibs", "timer",
                                                          "signal", "faults", "spe"};

}  // namespace

std::string_view source_name(Source source) {
  const auto index = static_cast<size_t>(source);
  return kSourceNames[index < kSourceNames.size() ? index : 0];
}

std::optional<Source> parse_source(std::string_view name) {
  const auto* found = std::find(kSourceNames.begin() + 1, kSourceNames.end(), name);
  if (found == kSourceNames.end()) return std::nullopt;
  return static_cast<Source>(found - kSourceNames.begin());
}

Losses& Losses::operator+=(const Losses& other) {
  ring += other.ring;
  hardware += other.hardware;
  throttled += other.throttled;
  gaps += other.gaps;
  collisions += other.collisions;
  return *this;
}

bool has_time(std::span<const Event> events) {
  return std::ranges::any_of(events, [](const Event& event) {
    return event.role == Event::Role::kCost && samples_time(event.source);
  });
}

bool counts_cycles(const Event& event) {
  constexpr uint64_t kCountControl = 1 << 19;
  constexpr uint64_t kRetiredOperations = 0xc1;  // The core PMU hands it to IBS, with that bit.
  return event.source == Source::kIbs && (event.attr_config & kCountControl) == 0 &&
         event.attr_config != kRetiredOperations;
}

bool is_of_small_cores(const Event& event) {
  return event.name.starts_with("cpu_atom/") || event.name.starts_with("cpu_lowpower/");
}

std::string_view cost_unit(const Event& event) {
  if (samples_time(event.source) || event.role == Event::Role::kFaultCost) return "ns";
  if (event.source == Source::kFaults) return "faults";
  return cost_includes_latency(event) ? "cycles" : "events";
}

}  // namespace memprof

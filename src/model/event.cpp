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

std::string_view cost_unit(const Event& event) {
  if (samples_time(event.source) || event.role == Event::Role::kFaultCost) return "ns";
  if (event.source == Source::kFaults) return "faults";
  return cost_includes_latency(event) ? "cycles" : "events";
}

}  // namespace memprof

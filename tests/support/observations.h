#pragma once

#include <span>
#include <vector>

#include "model/observation.h"

namespace memprof::test {

inline std::vector<RawSample> samples_among(std::span<const Observation> seen) {
  std::vector<RawSample> samples;
  for (const Observation& observation : seen) {
    if (const auto* raw = std::get_if<RawSample>(&observation)) samples.push_back(*raw);
  }
  return samples;
}

}  // namespace memprof::test

#include "model/judgement.h"

#include <array>
#include <string_view>

namespace memprof {

std::string pattern_label(AccessPattern pattern, int64_t stride) {
  constexpr std::array<std::string_view, 6> kLabels = {"N/A",     "fixed",  "sequential",
                                                       "stride ", "random", "chase"};
  const std::string label(kLabels.at(static_cast<size_t>(pattern)));
  return pattern == AccessPattern::kStrided ? label + std::to_string(stride) : label;
}

}  // namespace memprof

#pragma once

#include <optional>
#include <string>

#include "arch/landing.h"

namespace memprof::record {

/// What a user must know of where interrupts land. Empty if the access can be told exactly.
inline std::string note_on_landing(const std::optional<arch::Landing>& landing) {
  if (!landing) {
    return "samples have no data addresses, because on this machine the timer's interrupt does not "
           "land near the load that waits; --source faults shows first touches";
  }
  if (landing->farthest <= 1) return {};
  return "data addresses are inferred, because on this machine the timer's interrupt lands up to " +
         std::to_string(landing->farthest) +
         " instructions after the load that waits; of accesses that are closer together, the last "
         "is charged";
}

}  // namespace memprof::record

#include "workloads/waiting/loops.h"

std::span<const Loop> held_out_loops() {
  return {};
}

#pragma once

#include <string>
#include <vector>

#include "model/event.h"
#include "perf/plan/kernel.h"

namespace memprof::record {

/// Whether something works for this user on this machine.
struct Diagnosis {
  std::string subject;
  bool works = false;
  /// If it works, what it gives and what it had to give up. If not, the cause and the remedy.
  std::vector<std::string> lines;
};

/// Opens each source and closes it again: pebs, ibs, spe, timer, signal and faults, in that order.
std::vector<Diagnosis> diagnose_sources(perf::Kernel& kernel);
/// What some options and reports need besides a source.
std::vector<Diagnosis> diagnose_features(perf::Kernel& kernel);

}  // namespace memprof::record

#pragma once

#include <vector>

#include "analysis/sharing/sharing.h"
#include "base/variety.h"

namespace memprof::analysis {

struct Census {
  uint64_t samples = 0;
  uint64_t candidates = 0;  ///< The samples that may nominate their line.
  uint64_t remote_samples = 0;
  uint64_t cost = 0;
  HitmCounts hitm;
  bool has_snoops = false;  ///< A sample says what other cores' caches held.
  Variety threads;
  Variety cpus;

  void add(const Census& other) {
    samples += other.samples;
    candidates += other.candidates;
    remote_samples += other.remote_samples;
    cost += other.cost;
    hitm += other.hitm;
    has_snoops = has_snoops || other.has_snoops;
    threads.add(other.threads);
    cpus.add(other.cpus);
  }
};

struct FoundLines {
  Census census;
  std::vector<ContendedLine> lines;  ///< Judged, but without their shares.
};

/// Whether only the hardware's snoop states can show contention, and its cycles are the cost.
/// Otherwise the cost is the timer's, and any hardware samples are further evidence.
bool goes_by_snoops(const Run& run);

/// Searches one recording, whose source is hardware or samples time.
FoundLines search_lines(const profile::Profile& profile, const query::Directory& directory,
                        const SharingQuery& query);

}  // namespace memprof::analysis

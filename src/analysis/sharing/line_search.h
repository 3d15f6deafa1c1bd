#pragma once

#include <optional>
#include <vector>

#include "analysis/sharing/sharing.h"

namespace memprof::analysis {

/// Whether a column has had more than one value.
struct Variety {
  std::optional<uint64_t> first;
  bool several = false;

  void add(uint64_t value) {
    several = several || (first && *first != value);
    first = value;
  }
  void add(const Variety& other) {
    if (other.first) add(*other.first);
    several = several || other.several;
  }
};

struct Census {
  uint64_t samples = 0;
  uint64_t candidates = 0;  ///< The samples that may nominate their line.
  uint64_t remote_samples = 0;
  uint64_t cost = 0;
  HitmCounts hitm;
  Variety threads;
  Variety cpus;

  void add(const Census& other) {
    samples += other.samples;
    candidates += other.candidates;
    remote_samples += other.remote_samples;
    cost += other.cost;
    hitm += other.hitm;
    threads.add(other.threads);
    cpus.add(other.cpus);
  }
};

struct FoundLines {
  Census census;
  std::vector<ContendedLine> lines;  ///< Judged, but without their shares.
};

/// Searches one recording, whose source is hardware or samples time.
FoundLines search_lines(const profile::Profile& profile, const query::Directory& directory,
                        const SharingQuery& query);

}  // namespace memprof::analysis

#pragma once

#include <string>

#include "model/recording.h"

namespace memprof::bench {

struct Throughput {
  uint64_t samples = 0;  ///< That reached the file.
  uint64_t lost = 0;
  uint64_t time_ns = 0;
};

/// Plays a recording of one process into the rings of a fake PMU, and records that to `fd`. One
/// thread fills the rings and drains them by turns, and only the recorder's turns are timed.
Throughput ring_to_file(const Recording& recording, int fd, const std::string& name);

}  // namespace memprof::bench

#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "model/observation.h"

// The kernel's records other than samples, as rings and perf.data files hold them. A `record` is
// all of one, header included, at any alignment. What is too short for its type throws an Error.

namespace memprof::perf {

template <class T>
T load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

inline perf_event_header header_of(std::string_view record) {
  return load<perf_event_header>(record.data());
}

/// What `sample_id_all` appends to a record.
struct Trailer {
  uint64_t time_ns = 0;
  uint64_t id = 0;
  size_t size_bytes = 0;
  // Who was running when the record was written, and where.
  uint32_t pid = kKernelPid;
  uint32_t tid = kKernelPid;
  uint32_t cpu = kUnknownCpu;
};

Trailer read_trailer(std::string_view record, const perf_event_attr& attr);

/// The Mapping or TaskEvent that a record describes, if any.
std::optional<Observation> read_side_band(std::string_view record, const Trailer& trailer);

/// What a LOST, LOST_SAMPLES or THROTTLE record reports.
struct LossRecord {
  uint64_t id = 0;     ///< Of the event. For LOST it is only the one that wrote next.
  uint64_t count = 0;  ///< 1 for a throttled span.
};

LossRecord read_loss(std::string_view record, const Trailer& trailer);

/// What an AUX record reports: the hardware has stopped, after writing up to that position.
struct AuxRange {
  uint64_t end = 0;
  uint64_t flags = 0;  ///< PERF_AUX_FLAG_*
};

AuxRange read_aux_range(std::string_view record, const Trailer& trailer);

/// The text before the first NUL.
inline std::string_view until_nul(std::string_view padded) {
  return padded.substr(0, padded.find('\0'));
}

}  // namespace memprof::perf

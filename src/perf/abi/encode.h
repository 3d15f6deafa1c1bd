#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "model/process.h"
#include "model/sample.h"

namespace memprof::perf {

/// Appends records as the kernel would write them for one event: the inverse of SampleView and
/// read_side_band. The attribute has `sample_id_all`, and of the fields that vary in length at most
/// the call chain.
class RecordEncoder {
 public:
  RecordEncoder(const perf_event_attr& attr, uint64_t id, std::string& out)
      : fields_(attr.sample_type), id_(id), out_(out) {}

  /// The chain starts at `skid_ip`, if there is one. `spare` fills the word beside the CPU.
  void sample(const Sample& sample, std::span<const uint64_t> callers, uint32_t spare = 0);
  /// With its build id if it has no inode.
  void mapping(const Mapping& mapping);
  void task(const TaskEvent& task);
  /// `type` is LOST, LOST_SAMPLES or THROTTLE.
  void loss(uint32_t type, uint64_t count, uint64_t time_ns);

 private:
  void begin(uint32_t type, uint16_t misc);
  void word(uint64_t value);
  void pair(uint64_t low, uint64_t high) { word(static_cast<uint32_t>(low) | high << 32); }
  void word_if(uint64_t field, uint64_t value);
  void text(std::string_view name);
  void chain(const Sample& sample, std::span<const uint64_t> callers);
  void trailer(uint32_t pid, uint32_t tid, uint64_t time_ns);
  void end();

  uint64_t fields_;
  uint64_t id_;
  std::string& out_;
  size_t start_ = 0;
};

}  // namespace memprof::perf

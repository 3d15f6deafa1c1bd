#pragma once

#include <linux/perf_event.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/cursor.h"
#include "base/hash.h"
#include "formats/perf_data/layout.h"
#include "model/recording.h"
#include "perf/abi/classify.h"

namespace memprof::formats {

/// What a perf.data says about itself, in its header or in the records that stand for one.
/// Whatever is malformed throws an Error.
class PerfHeader {
 public:
  static constexpr size_t kMaxEvents = 1 << 14;
  static constexpr size_t kNoEvent = SIZE_MAX;

  /// `attr` may be shorter or longer than ours, and `ids` is a run of 64-bit ids.
  void add_event(std::string_view attr, std::string_view ids);
  void add_feature(PerfFeature feature, std::string_view body);
  void add_build_id(std::string_view record);
  void name_event(uint64_t id, std::string_view name);
  void name_pmu(uint32_t type, std::string_view name) { pmu_names_[type] = name; }

  const std::vector<perf_event_attr>& attrs() const { return attrs_; }

  /// An index into attrs(), or kNoEvent. The records that perf makes up have id 0.
  size_t event_of_id(uint64_t id) const {
    if (id == 0 || attrs_.size() == 1 || event_of_id_.empty()) return 0;
    const auto found = event_of_id_.find(id);
    return found == event_of_id_.end() ? kNoEvent : found->second;
  }
  size_t event_of_sample(std::string_view record) const {
    if (attrs_.size() == 1 || sample_id_offset_ == 0) return 0;
    if (record.size() < sample_id_offset_ + 8) return kNoEvent;
    return event_of_id(perf::load<uint64_t>(record.data() + sample_id_offset_));
  }
  /// The trailer of one of the kernel's records other than a sample.
  perf::Trailer trailer_of(std::string_view record) const;

  /// The machine, the command, and an Event for each attribute.
  Run describe_run() const;
  /// If memprof wrote the file: all that it knew of the run, with an event for each attribute.
  const std::optional<Run>& own_run() const { return own_run_; }
  /// What an Arm core says that it is, or 0.
  uint64_t midr() const;
  /// Raw bytes, or nothing.
  std::string build_id_of(const std::string& path) const;
  /// Whether the samples are in other files of the same folder.
  bool heads_directory() const { return heads_directory_; }

 private:
  void read_event_names(Cursor body);
  void read_numa_nodes(Cursor body);
  perf::PmuKind pmu_kind(const perf_event_attr& attr) const;
  bool leads_loads(size_t event) const;

  std::vector<perf_event_attr> attrs_;
  HashMap<uint64_t, size_t> event_of_id_;
  size_t sample_id_offset_ = 0;
  std::map<size_t, std::string> event_names_;
  std::map<uint32_t, std::string> pmu_names_;
  std::map<std::string, std::string, std::less<>> build_ids_;
  std::string cpu_id_;
  Run run_;
  std::optional<Run> own_run_;
  size_t nodes_and_cpus_ = 0;
  bool heads_directory_ = false;
};

/// Reads the header of a perf.data into `header`, and returns where its records are. Damage that
/// leaves them readable adds to `warnings`.
PerfSection read_perf_header(int fd, const std::string& name, PerfHeader& header,
                             std::vector<std::string>& warnings);

}  // namespace memprof::formats

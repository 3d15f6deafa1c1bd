#pragma once

#include <array>
#include <map>

#include "record/paths/unwinder.h"

namespace memprof::record {

/// Settles the callers that each sample is stored with, and counts the paths that are cut.
class CallPaths {
 public:
  explicit CallPaths(LiveProcesses& processes) : processes_(processes), unwinder_(processes) {}

  /// If the event has callers, the sample gets all that are sure, and kCutPath unless that is all
  /// of them. If not, a sample in a library gets those that lead out of it, as far as they are
  /// known.
  void settle(RawSample& raw, const Event& event);

  /// Adds a note for each common reason why paths were cut.
  void describe(Run& run) const;

 private:
  UnwoundPath user_path(const RawSample& raw, uint64_t ip, std::span<const uint64_t> chain);
  void keep_whole_path(RawSample& raw, const Event& event);
  void keep_way_out_of_library(RawSample& raw);
  std::string why_cut(UnwoundPath::End end) const;

  LiveProcesses& processes_;
  Unwinder unwinder_;
  uint64_t paths_ = 0;
  std::map<UnwoundPath::End, uint64_t> cut_;
  std::map<std::optional<naming::ModuleId>, uint64_t> without_rule_;
};

}  // namespace memprof::record

#pragma once

// Whether each sample was waiting for memory. A hardware sample says so itself. For a sample of
// time it takes a pass over the whole recording (analysis/waiting), whose findings are kept here.

#include <cstdint>
#include <vector>

#include "base/hash.h"
#include "model/judgement.h"
#include "model/sample.h"

namespace memprof::profile {

class View;

/// The columns that `AccessGroup::of` and `judge_samples` read for a sample of time.
inline constexpr ColumnSet kJudgementColumns = {
    Column::kEvent,  Column::kPid,     Column::kTid,    Column::kTime,        Column::kFlags,
    Column::kIp,     Column::kAddr,    Column::kSite,   Column::kBlockOffset, Column::kBlockSize,
    Column::kPeriod, Column::kLatency, Column::kDataSrc};

/// Samples that are judged together: those of one instruction, on one object, in one part of a run.
struct AccessGroup {
  uint64_t ip = 0;
  uint64_t object = 0;  ///< A number that is the same for one variable, site or mapping.
  uint32_t pid = 0;
  uint8_t size_class = 0;  ///< As in AccessTrace.
  uint8_t phase = 0;

  static AccessGroup of(View& view, size_t sample);
  bool operator==(const AccessGroup&) const = default;
};

}  // namespace memprof::profile

template <>
struct std::hash<memprof::profile::AccessGroup> {
  size_t operator()(const memprof::profile::AccessGroup& group) const {
    return memprof::mix(group.ip + (uint64_t{group.pid} << 40)) + group.object * 0x10001 +
           (size_t{group.size_class} << 8) + group.phase;
  }
};

namespace memprof::profile {

struct TimeJudgements {
  HashMap<AccessGroup, Judgement> groups;
  /// Each thread that fights over a line, with the line's address.
  HashSet<std::pair<uint64_t, uint64_t>> contended_lines;
};

/// Overwrites `out` with a judgement for each sample of the view.
void judge_samples(View& view, std::vector<Judgement>& out);

}  // namespace memprof::profile

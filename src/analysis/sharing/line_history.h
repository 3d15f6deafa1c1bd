#pragma once

// Without HITM events, contention is read from the order of samples. Two threads use a line at the
// same time when one's access falls between two of the other's that are a few periods apart:
//
//   at the same time    A B A B A B A B         handed over    A A A A B B B B
//
// That is a clash if they are on different CPUs and one of them writes. With hardware, a HITM or
// peer sample is a clash. What happens on the line within a tenth of a second of one is evidence.

#include <compare>
#include <vector>

#include "analysis/sharing/sharing.h"
#include "base/hash.h"
#include "query/keys/label_id.h"

namespace memprof::analysis {

/// The part of a sample that decides which LineUse it belongs to.
struct UseKey {
  uint32_t offset = 0;
  uint32_t tid = 0;
  uint32_t width = 0;
  bool locked = false;
  uint64_t ip = 0;
  query::LabelId object = 0;
  query::LabelId field = 0;
  query::LabelId source_line = 0;
  query::LabelId function = 0;
  query::LabelId caller = 0;

  auto operator<=>(const UseKey&) const = default;
};

struct LineAccess {
  uint64_t time_ns = 0;
  size_t slice = 0;
  UseKey key;
  uint64_t address = 0;
  uint64_t cpu = kUnknownCpu;
  uint64_t block_serial = 0;
  query::LabelId variable = 0;
  uint64_t period_ns = 0;  ///< 0 unless it is a sample of time.
  uint64_t cost = 0;       ///< What counts towards the line's cost if it is contended.
  DataSource source;
  bool from_watchpoint = false;
  bool from_pmu = false;

  bool writes() const { return source.stores() || key.locked; }
};

HitmCounts hitm_of(DataSource source);
inline bool shows_contention(DataSource source) {
  return source.local_hitm() || source.remote_hitm() || source.peer();
}

/// The accesses to one line, taken in time order.
class LineHistory {
 public:
  void add(const LineAccess& access);

  uint64_t clashes() const { return clashes_; }
  /// Its address, cost and counts.
  const ContendedLine& figures() const { return line_; }
  /// Those with the uses and their names.
  ContendedLine describe(const profile::Profile& profile, const query::Directory& directory) const;
  /// Enough for a verdict.
  std::vector<BareUse> nameless_uses(const profile::Profile& profile) const;

 private:
  struct Use {
    UseKey key;
    uint64_t loads = 0;
    uint64_t stores = 0;
    uint64_t seen = 0;
    uint64_t watched = 0;
    uint64_t cost = 0;
    uint64_t block_serial = 0;
    query::LabelId variable = 0;
  };

  struct Latest : LineAccess {
    uint64_t block_since_ns = 0;  ///< When the thread was first seen in this block.
  };

  /// In the order of their keys.
  std::vector<const Use*> evidence() const;
  static BareUse bare(const profile::Profile& profile, const Use& use);
  bool clashes_by_order(const LineAccess& access);
  void count(const LineAccess& access);

  std::vector<Latest> latest_;       ///< Of each thread that was here of late.
  std::vector<LineAccess> pending_;  ///< Evidence, if a clash follows soon.
  uint64_t contended_until_ns_ = 0;
  uint64_t clashes_ = 0;
  bool was_snooped_ = false;  ///< A PMU saw a clash, which does not name the other thread.
  HashSet<uint32_t> rivals_;
  ContendedLine line_;
  std::vector<Use> uses_;
  HashMap<uint64_t, uint32_t> uses_by_hash_;  ///< A key whose hash is taken has the next.
};

}  // namespace memprof::analysis

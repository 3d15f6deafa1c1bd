#pragma once

// What a finding has to add to its figures: why it cannot be judged, or what would cure it. Each
// case is a value, which render/wording/gate.h turns into a sentence.

#include <cstdint>
#include <string>
#include <variant>

#include "analysis/sharing/sharing.h"
#include "model/event.h"
#include "query/keys/keys.h"

namespace memprof::gate {

/// The cases that need no figures or names.
enum class Gap : uint8_t {
  kNoCost,         ///< No sample has a cost.
  kFewLatencies,   ///< Too few of the selected samples have a latency.
  kUnjudgedTime,   ///< Time without evidence of waiting could take it past the limit.
  kNoBaseline,     ///< A growth limit has nothing to compare with.
  kEventMissing,   ///< The baseline has an event that the new runs lack.
  kRunnerChanged,  ///< Allowing for the runner's memory speed could hide a regression.
  kCoreMove,       ///< A move between kinds of core could explain the growth, or hide it.
  kWorkUnknown,    ///< The work varies from run to run, and one side does not know it.
};

struct FewSamples {
  uint64_t samples = 0;
  uint64_t needed = 0;
};

/// A limit selects no row.
struct NoMatch {
  query::Keys keys;
  std::string nearest;  ///< A label that the pattern may be a misspelling of; empty if none.
};

/// The event does not measure what a rule is about.
struct Unmeasured {
  enum class What : uint8_t { kLimitKey, kSortKey, kLocks, kNodes, kLatencies };

  What what = What::kLimitKey;
  Event event;
  query::Key::Needs needs = {};
  const query::Key* key = nullptr;  ///< For kLimitKey and kSortKey.
};

struct OtherUnit {
  std::string limit_unit;
  Source source = Source::kOther;
  std::string measured_unit;
};

/// The baseline was not grouped by the keys of a limit.
struct MissingRows {
  std::string baseline;
  query::Keys keys;
};

/// The runs disagree about false sharing, or too few of them could tell.
struct SplitVote {
  size_t runs = 0;
  size_t voters = 0;
  size_t with_false_sharing = 0;
  size_t unclear = 0;
};

/// The costliest line with false sharing.
struct LineToCure {
  analysis::ContendedLine line;
  uint32_t line_bytes = 0;
};

/// An analysis::Sharing is that of a run which could not tell whether threads contend.
using Detail = std::variant<std::monostate, Gap, FewSamples, NoMatch, Unmeasured, OtherUnit,
                            MissingRows, SplitVote, LineToCure, analysis::Sharing>;

inline bool has_detail(const Detail& detail) {
  return !std::holds_alternative<std::monostate>(detail);
}

}  // namespace memprof::gate

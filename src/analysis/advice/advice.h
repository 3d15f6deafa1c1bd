#pragma once

// What to change. Each kind of advice has a rule, which looks for its problem in the uses of the
// data, and bounds the gain by the time that is at stake there. docs/advice.md lists the rules.

#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "analysis/advice/storage.h"
#include "analysis/sharing/placement.h"
#include "analysis/sharing/sharing.h"
#include "analysis/waiting/bound.h"

namespace memprof::analysis {

/// Of two that could save as much, the earlier comes first.
enum class AdviceKind : uint8_t {
  kPad,
  kReuse,
  kWalkOrder,
  kPool,
  kReorder,
  kSplit,
  kShrink,
  kPrefetch,
  kHugePages,
  kUnshare,
  kNuma,
};

/// "pad", "walk-order" and so on.
std::string_view advice_name(AdviceKind kind);

// The evidence for each kind.

struct Contention {
  ContendedLine line;  ///< The costliest.
  Remedy remedy;
  size_t lines = 1;
  uint32_t line_bytes = 0;
  std::optional<Layout> layout;  ///< Of the struct to align, if there is one,
  size_t aligned_member = 0;     ///< and the member of it that is to start a line.
};

struct Refaults {
  double share = 0;  ///< Of the CPU time.
};

struct Scatter {
  uint64_t span_bytes = 0;
  bool is_in_order = false;  ///< The walk takes the blocks in the order of their allocation.
};

struct Strides {
  int64_t bytes = 0;
  uint64_t used_bytes = 0;  ///< Of each stride.
  std::optional<LineRow> inner_loop;
  std::optional<LineRow> outer_loop;
};

struct Relayout {
  Layout layout;
  Reordering order;
};

struct LateMisses {
  double in_flight = 1;
  uint64_t distance = 0;  ///< In turns of the loop.
  std::optional<LineRow> loop;
};

struct TlbMisses {
  uint64_t span_bytes = 0;
  uint64_t reach_bytes = 0;
};

struct Advice {
  AdviceKind kind = AdviceKind::kPad;
  query::Identity object;
  query::Identity variable;
  query::Identity field;
  query::Identity line;  ///< Of the access that waits longest.
  double at_most = 0;    ///< The share of the CPU time that it could save.
  Storage storage;
  /// Nothing for a remedy that the user asked for.
  std::variant<std::monostate, Contention, Refaults, Scatter, Strides, Relayout, LateMisses,
               TlbMisses, ObjectLocality>
      evidence;

  /// With the names of the data, and of the access if there is one.
  static Advice about(AdviceKind kind, const DataUse& data, const AccessUse* access = nullptr);
  /// Whether it can be applied without a rebuild.
  bool can_try() const;
};

/// A gain of less than this share is not worth an edit.
inline constexpr double kLeastAdvisedGain = 0.02;

struct Advising {
  std::optional<size_t> table;  ///< That of the report which tells about waiting, if one does.
  TimeSplit split;
  std::vector<Advice> items;  ///< Best first.
};

/// The report asked for waiting, and `uses` are of the same samples. Names need Detail::kCode.
Advising advise(std::span<const profile::Profile> profiles, const query::Report& report,
                std::span<const DataUse> uses);

/// All that `advise` takes, and what it gives.
struct Consultation {
  Consultation(std::span<const profile::Profile> profiles, const query::Filter& filter);

  query::Report report;  ///< By function.
  std::vector<DataUse> uses;
  Advising advising;
};

}  // namespace memprof::analysis

#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "analysis/compare/core_move.h"
#include "analysis/compare/survey.h"

namespace memprof::analysis {

/// A cost in two builds: the mean of a run, in its table's unit.
struct Change {
  enum class Presence : uint8_t { kBoth, kCame, kWent };

  std::vector<query::Identity> identities;      ///< One for each key: the new ones, unless it went.
  std::vector<query::Identity> old_identities;  ///< Empty unless their labels were others.
  Presence presence = Presence::kBoth;
  bool is_renamed = false;  ///< It was matched by what else it shares, and not by its label.
  double before = 0;
  double after = 0;
  Interval difference;             ///< 95%, of after - before.
  std::optional<Interval> growth;  ///< 95%, of after / before - 1; empty with too few samples.
  bool significant = false;        ///< Beyond noise, even among as many rows as its table has.
  bool may_be_core_move = false;   ///< It is beyond noise, but not significant for that reason.
  /// The part of each side that is waiting; empty where that is unknown.
  std::optional<double> waiting_before;
  std::optional<double> waiting_after;
};

struct ComparisonTable {
  std::string event;
  std::string unit;
  Change total;
  std::vector<Change> rows;  ///< By the size of the change, whichever its sign.
  /// The kernel nanoseconds of a run's page faults; empty where they are unknown.
  std::optional<double> faults_before;
  std::optional<double> faults_after;
  std::string region;
  /// The mean work of a run. If it is known, costs are for one unit of it.
  std::optional<double> work_before;
  std::optional<double> work_after;
};

/// Something besides the program differs between the sides.
template <class Value>
struct Differs {
  Value before;
  Value after;
};
struct OtherSource : Differs<Source> {};
struct OtherCpu : Differs<std::string> {};
struct OtherThreshold : Differs<uint32_t> {};
struct OtherCores : Differs<double> {};  ///< The shares of the time on small cores.

/// An event that only one side has.
struct EventLeftOut {
  std::string side;
  std::string event;
};

/// A key whose values are addresses, which change from run to run.
struct AddressKey {
  const query::Key* key = nullptr;
};

/// A region that only one side has.
struct RegionLeftOut {
  std::string side;
  std::string region;
};

/// The runs seem to stop by the clock, so a slower build would only do less.
struct AgainstTheClock {
  uint64_t deadline_ns = 0;
};

/// Only the other side knows its work, so whole runs are compared.
struct WorkUnknown {
  std::string side;
  bool varies = false;  ///< On the side that knows it.
};

/// Why a comparison may mislead.
using Caveat = std::variant<OtherSource, OtherCpu, OtherThreshold, OtherCores, EventLeftOut,
                            AddressKey, RegionLeftOut, AgainstTheClock, WorkUnknown>;

struct Comparison {
  struct Side {
    std::string name;
    Source source = Source::kOther;
    size_t runs = 0;
  };

  query::Keys keys;
  Side before;
  Side after;
  std::vector<ComparisonTable> tables;
  std::vector<Caveat> warnings;
  /// Each side has one run and no spread was assumed, so the intervals hold sampling noise only.
  bool has_sampling_noise_only = false;
};

struct Method {
  bool paired = false;        ///< The runs of the two sides took turns.
  double assumed_spread = 0;  ///< Between runs, as a share of the cost, if both sides have one run.
};

/// Absolute costs, as they were measured. Throws if the units or filters differ, or if a side was
/// not grouped by `keys`.
Comparison compare(const Survey& before, const Survey& after, const query::Keys& keys,
                   const Method& method = {});

/// One event in both surveys.
struct TablePair {
  const SurveyTable* before = nullptr;
  const SurveyTable* after = nullptr;
  CoreMove move;

  double quantum() const { return std::max(before->quantum(), after->quantum()); }
};

/// Those for a unit of work, if both sides have such tables. Throws if there is none.
std::vector<TablePair> pair_tables(const Survey& before, const Survey& after);

/// One row in both surveys. A side that lacks it has no identities, and costs nothing in each run.
struct RowPair {
  SurveyRow before;
  SurveyRow after;
  bool is_renamed = false;

  const std::vector<query::Identity>& identities() const {
    return after.identities.empty() ? before.identities : after.identities;
  }
};

/// Every row of either side. Both tables have a breakdown under `keys`.
std::vector<RowPair> pair_rows(const Survey& before, const Survey& after, const TablePair& tables,
                               const query::Keys& keys);

}  // namespace memprof::analysis

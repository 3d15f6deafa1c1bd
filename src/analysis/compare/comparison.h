#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/compare/survey.h"

namespace memprof::analysis {

/// A cost in two builds: the mean of a run, in its table's unit.
struct Change {
  enum class Presence : uint8_t { kBoth, kCame, kWent };

  std::vector<std::string> labels;      ///< One for each key: the new ones, unless the row went.
  std::vector<std::string> old_labels;  ///< Empty unless they were others, as when lines shift.
  Presence presence = Presence::kBoth;
  double before = 0;
  double after = 0;
  Interval difference;             ///< 95%, of after - before.
  std::optional<Interval> growth;  ///< 95%, of after / before - 1; empty with too few samples.
  bool significant = false;        ///< Beyond noise, even among as many rows as its table has.
};

struct ComparisonTable {
  std::string event;
  std::string unit;
  Change total;
  std::vector<Change> rows;  ///< By the size of the change, whichever its sign.
};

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
  std::vector<std::string> warnings;  ///< What differs besides the program.
  std::vector<std::string> notes;     ///< What would help to read it.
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

  double quantum() const { return std::max(before->quantum(), after->quantum()); }
};

/// Throws if there is none.
std::vector<TablePair> pair_tables(const Survey& before, const Survey& after);

/// One row in both surveys. A side that lacks it has no labels, and costs nothing in each run.
struct RowPair {
  SurveyRow before;
  SurveyRow after;

  const std::vector<std::string>& labels() const {
    return after.labels.empty() ? before.labels : after.labels;
  }
};

/// Every row of either side. Both tables have a breakdown under `keys`.
std::vector<RowPair> pair_rows(const Survey& before, const Survey& after, const TablePair& tables,
                               const query::Keys& keys);

}  // namespace memprof::analysis

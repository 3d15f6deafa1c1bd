#pragma once

#include <memory>
#include <span>
#include <vector>

#include "query/table/histogram.h"
#include "query/table/identity_table.h"

namespace memprof::query {

struct Row {
  std::vector<Identity> identities;  ///< One for each key.
  Totals totals;
  Latencies latencies;
  /// Those of the row's allocation site; 0 if it names none.
  uint64_t blocks = 0;
  uint64_t bytes = 0;
  size_t recording = 0;  ///< Its index, with Query::recordings_apart.

  /// Weighted by period. Not for a row without latencies.
  double mean_latency() const {
    return static_cast<double>(totals.latency_sum) / static_cast<double>(latencies.weight());
  }
};

/// The rows of all a report's tables, as numbers.
struct RowStore {
  /// Its first id has the table in its low half and the recording in its high. The keys' ids
  /// follow.
  Histogram cells;
  std::vector<IdentityTable> identities;  ///< By key.
};

/// The rows of one table, in order. There may be millions, of which few are shown, so a Row is
/// made only when it is asked for. Threads may share it.
class Rows {
 public:
  Rows() = default;
  Rows(std::shared_ptr<const RowStore> store, std::vector<uint32_t> cells)
      : store_(std::move(store)), cells_(std::move(cells)) {}

  size_t size() const { return cells_.size(); }
  bool empty() const { return cells_.empty(); }

  // These are cheap.
  Totals totals(size_t index) const { return store_->cells.totals(cells_[index]); }
  bool names_sites() const;
  Allocated allocated(size_t index) const;
  Identity identity(size_t index, size_t key) const {
    return store_->identities[key].identity_of(id_of(index, key));
  }

  /// Overwrites `row`, whose memory it uses again.
  void read(size_t index, Row& row) const;
  Row operator[](size_t index) const;
  /// The first `count`, or all if they are fewer.
  std::vector<Row> first(size_t count) const;
  std::vector<Row> all() const { return first(size()); }

 private:
  LabelId id_of(size_t index, size_t key) const {
    return store_->cells.ids(cells_[index])[key + 1];
  }

  std::shared_ptr<const RowStore> store_;
  std::vector<uint32_t> cells_;
};

/// The sums of rows whose first `key_count` identities are equal, in no order.
std::vector<Row> roll_up(std::span<const Row> rows, size_t key_count);

}  // namespace memprof::query

#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "base/hash.h"

namespace memprof::analysis {

/// Cost by address and time, in bounded memory. Only rows that were touched are kept, so blocks
/// that lie far apart still show. When there are too many, each row comes to cover twice the
/// bytes. The result does not depend on the order of the samples.
class HeatMap {
 public:
  static constexpr size_t kColumns = 128;
  static constexpr size_t kMaxRows = 96;
  /// The first address of a row, and its cost in each column.
  using Row = std::pair<uint64_t, std::vector<uint64_t>>;

  /// A row covers at least 2 to the power of `least_shift` bytes.
  explicit HeatMap(unsigned least_shift) : shift_(least_shift) {}

  void add(uint64_t address, size_t column, uint64_t cost);
  HeatMap& operator+=(const HeatMap& other);

  uint64_t row_bytes() const { return uint64_t{1} << shift_; }
  /// By rising address.
  std::vector<Row> rows() const;

 private:
  void add_row(uint64_t address, const std::vector<uint64_t>& costs);
  void double_rows();

  unsigned shift_;
  HashMap<uint64_t, std::vector<uint64_t>> rows_;  ///< By address >> shift_.
};

}  // namespace memprof::analysis

#include "analysis/picture/heat.h"

#include <algorithm>

namespace memprof::analysis {

void HeatMap::add(uint64_t address, size_t column, uint64_t cost) {
  std::vector<uint64_t>& row = rows_[address >> shift_];
  row.resize(kColumns);
  row[column] += cost;
  while (rows_.size() > kMaxRows) double_rows();
}

HeatMap& HeatMap::operator+=(const HeatMap& other) {
  while (shift_ < other.shift_) double_rows();
  for (const auto& [number, costs] : other.rows_) add_row(number << other.shift_, costs);
  while (rows_.size() > kMaxRows) double_rows();
  return *this;
}

std::vector<HeatMap::Row> HeatMap::rows() const {
  std::vector<Row> rows;
  rows.reserve(rows_.size());
  for (const auto& [number, costs] : rows_) rows.emplace_back(number << shift_, costs);
  std::ranges::sort(rows, {}, &Row::first);
  return rows;
}

void HeatMap::add_row(uint64_t address, const std::vector<uint64_t>& costs) {
  std::vector<uint64_t>& row = rows_[address >> shift_];
  row.resize(kColumns);
  std::ranges::transform(row, costs, row.begin(), std::plus());
}

void HeatMap::double_rows() {
  const unsigned old_shift = shift_++;
  for (const auto& [number, costs] : std::exchange(rows_, {})) add_row(number << old_shift, costs);
}

}  // namespace memprof::analysis

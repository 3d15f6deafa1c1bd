#include "model/sample.h"

#include <bit>

namespace memprof {
namespace {

using Fields = std::array<uint64_t, kColumnCount>;
constexpr Fields kDefaults = std::bit_cast<Fields>(Sample{});

}  // namespace

uint64_t default_value(Column column) {
  return kDefaults[static_cast<size_t>(column)];
}

void Batch::reset(size_t size, ColumnSet columns) {
  for (size_t i = 0; i < kColumnCount; ++i) {
    columns_[i].resize(columns.has(static_cast<Column>(i)) ? size : 0);
  }
  callers_.clear();
  size_ = size;
}

void Batch::push(const Sample& sample, std::span<const uint64_t> callers) {
  auto fields = std::bit_cast<Fields>(sample);
  fields[static_cast<size_t>(Column::kDepth)] = callers.size();
  for (size_t i = 0; i < kColumnCount; ++i) columns_[i].push_back(fields[i]);
  callers_.insert(callers_.end(), callers.begin(), callers.end());
  ++size_;
}

Sample Batch::at(size_t index) const {
  Fields fields = kDefaults;
  for (size_t i = 0; i < kColumnCount; ++i) {
    if (!columns_[i].empty()) fields[i] = columns_[i][index];
  }
  return std::bit_cast<Sample>(fields);
}

}  // namespace memprof

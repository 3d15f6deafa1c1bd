#include "model/sample.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/prefetch.h"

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

void Batch::append(std::span<const Sample> samples) {
  for (size_t i = 0; i < kColumnCount; ++i) {
    columns_[i].resize(size_ + samples.size());
    uint64_t* out = columns_[i].data() + size_;
    for (const Sample& sample : samples) {
      std::memcpy(out++, reinterpret_cast<const char*>(&sample) + i * sizeof *out, sizeof *out);
    }
    // Where the next samples go.
    prefetch(out,
             std::min(samples.size(), columns_[i].capacity() - columns_[i].size()) * sizeof *out);
  }
  size_ += samples.size();
}

void Batch::append(const Batch& other) {
  for (size_t i = 0; i < kColumnCount; ++i) {
    columns_[i].insert(columns_[i].end(), other.columns_[i].begin(), other.columns_[i].end());
  }
  callers_.insert(callers_.end(), other.callers_.begin(), other.callers_.end());
  size_ += other.size_;
}

void Batch::keep(std::span<const uint8_t> wanted) {
  const std::span<const uint64_t> depths = (*this)[Column::kDepth];
  size_t from = 0;
  size_t to = 0;
  for (size_t i = 0; i < depths.size(); from += depths[i++]) {
    for (size_t j = 0; wanted[i] != 0 && j < depths[i]; ++j) callers_[to++] = callers_[from + j];
  }
  callers_.resize(to);

  for (std::vector<uint64_t>& column : columns_) {
    size_t kept = 0;
    for (size_t i = 0; i < column.size(); ++i) {
      column[kept] = column[i];
      kept += wanted[i] != 0 ? 1 : 0;
    }
    column.resize(kept);
  }
  size_ -= std::ranges::count(wanted, 0);
}

Sample Batch::at(size_t index) const {
  Fields fields = kDefaults;
  for (size_t i = 0; i < kColumnCount; ++i) {
    if (!columns_[i].empty()) fields[i] = columns_[i][index];
  }
  return std::bit_cast<Sample>(fields);
}

}  // namespace memprof

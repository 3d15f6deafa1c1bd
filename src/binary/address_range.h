#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <vector>

namespace memprof::binary {

struct AddressRange {
  uint64_t start = 0;
  uint64_t end = 0;

  bool contains(uint64_t address) const { return address >= start && address < end; }
  uint64_t size() const { return end - start; }
  bool operator==(const AddressRange&) const = default;
};

/// Values by address, filled once and then searched.
template <class T>
class RangeTable {
 public:
  struct Entry {
    AddressRange range;
    T value;
  };

  void add(AddressRange range, T value) {
    if (range.start < range.end) entries_.push_back({range, std::move(value)});
  }

  /// Call it before `find`. Of two that overlap, the one that starts first or was added first
  /// stays.
  void seal() {
    std::ranges::stable_sort(entries_, {}, start_of);
    uint64_t covered = 0;
    std::erase_if(entries_, [&covered](const Entry& entry) {
      if (entry.range.start < covered) return true;
      covered = entry.range.end;
      return false;
    });
  }

  const Entry* find(uint64_t address) const {
    const auto after = std::ranges::upper_bound(entries_, address, {}, start_of);
    if (after == entries_.begin() || !std::prev(after)->range.contains(address)) return nullptr;
    return &*std::prev(after);
  }

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  static uint64_t start_of(const Entry& entry) { return entry.range.start; }

  std::vector<Entry> entries_;
};

}  // namespace memprof::binary

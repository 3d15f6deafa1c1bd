#pragma once

#include <cstddef>
#include <vector>

namespace memprof {

/// Memory that is made of huge pages if it is large and the kernel allows. Filling a table of
/// ordinary pages is mostly the work of their faults, above all in a virtual machine.
void* allocate_large(size_t bytes);
void free_large(void* memory, size_t bytes) noexcept;

template <class T>
struct LargeAllocator {
  using value_type = T;

  LargeAllocator() = default;
  template <class Other>
  explicit LargeAllocator(const LargeAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(allocate_large(count * sizeof(T))); }
  void deallocate(T* items, size_t count) noexcept { free_large(items, count * sizeof(T)); }
  bool operator==(const LargeAllocator&) const = default;
};

/// For tables that may grow to many megabytes.
template <class T>
using LargeVector = std::vector<T, LargeAllocator<T>>;

}  // namespace memprof

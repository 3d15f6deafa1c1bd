#include "base/large_vector.h"

#include <sys/mman.h>

#include <new>

namespace memprof {
namespace {

constexpr size_t kHugePageBytes = 2 << 20;

}  // namespace

void* allocate_large(size_t bytes) {
  if (bytes < kHugePageBytes) return ::operator new(bytes);
  void* memory = ::operator new(bytes, std::align_val_t{kHugePageBytes});
  ::madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

void free_large(void* memory, size_t bytes) noexcept {
  if (bytes < kHugePageBytes) return ::operator delete(memory);
  ::operator delete(memory, std::align_val_t{kHugePageBytes});
}

}  // namespace memprof

#include "system/page_faults.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "arch/host.h"
#include "base/clock.h"

namespace memprof::system {
namespace {

uint64_t thread_cpu_ns() {
  timespec now = {};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * kSecondNs + now.tv_nsec;
}

}  // namespace

uint64_t measure_page_cost_ns(size_t size_bytes) {
  // A larger page takes as long for each byte as one of this size.
  constexpr size_t kMostBytes = 2 << 20;
  const bool is_huge = size_bytes > arch::page_bytes();
  std::array<uint64_t, 3> times_ns = {};
  for (uint64_t& time_ns : times_ns) {
    // A huge page must be aligned to its size.
    void* memory =
        ::mmap(nullptr, 2 * kMostBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return 0;
    ::madvise(memory, 2 * kMostBytes, is_huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    volatile char* start =
        static_cast<char*>(memory) + -reinterpret_cast<uintptr_t>(memory) % kMostBytes;
    const uint64_t began_ns = thread_cpu_ns();
    // Every small page, in case no huge one is to be had.
    for (size_t offset = 0; offset < kMostBytes; offset += arch::page_bytes()) {
      start[offset] = 1;
    }
    ::munmap(memory, 2 * kMostBytes);
    time_ns = thread_cpu_ns() - began_ns;
  }
  std::ranges::sort(times_ns);
  return times_ns[1] * size_bytes / kMostBytes;
}

}  // namespace memprof::system

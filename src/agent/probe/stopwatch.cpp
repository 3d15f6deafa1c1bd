#include "agent/probe/stopwatch.h"

#ifdef __x86_64__

#include <algorithm>
#include <array>
#include <span>

// 64 copies, 32 bytes apart, of a function that times a load of the byte at its argument. Each of
// the program's loads has one, so that a prefetcher that follows strides by instruction sees them.
extern "C" uint32_t memprof_stopwatches(uint64_t address);
asm(R"(
    .pushsection .text
    .balign 64
    .type memprof_stopwatches, @function
memprof_stopwatches:
    .cfi_startproc
    .rept 64
    endbr64
    lfence
    rdtsc
    mov %eax, %esi
    lfence
    movzbl (%rdi), %ecx
    lfence
    rdtsc
    sub %esi, %eax
    ret
    .balign 32
    .endr
    .cfi_endproc
    .size memprof_stopwatches, . - memprof_stopwatches
    .popsection
)");

namespace memprof::agent::sampling {

uint32_t time_load(uint64_t ip, uint64_t address) {
  const uintptr_t first = reinterpret_cast<uintptr_t>(&memprof_stopwatches);
  return reinterpret_cast<decltype(&memprof_stopwatches)>(first + ip % 64 * 32)(address);
}

float time_hits() {
  std::array<uint32_t, 33> readings = {};
  for (uint32_t& reading : readings) reading = time_load(0, reinterpret_cast<uint64_t>(&reading));
  // The counter may move in steps longer than a hit, so it takes a mean: one without interrupts.
  const uint32_t limit = 2 * std::ranges::min(readings) + 32;
  float sum = 0;
  float count = 0;
  for (const uint32_t reading : std::span(readings).subspan(1)) {
    if (reading > limit) continue;
    sum += static_cast<float>(reading);
    ++count;
  }
  return sum / std::max(count, 1.0F);
}

uint32_t time_strides(uint64_t address, int64_t stride, uint32_t warm_up, uint32_t counted) {
  uint64_t start = 0;
  // One loop serves both parts, since the prefetcher has learnt its load instruction.
#pragma GCC unroll 1
  for (uint32_t left = warm_up + counted; left != 0; --left) {
    if (left == counted) {
      __builtin_ia32_lfence();
      start = __builtin_ia32_rdtsc();
    }
    uint64_t zero = 0;
    asm volatile("movzbl (%1), %k0; shr $8, %0" : "=r"(zero) : "r"(address) : "cc");
    address += stride + zero;
  }
  __builtin_ia32_lfence();
  return static_cast<uint32_t>((__builtin_ia32_rdtsc() - start) / counted);
}

}  // namespace memprof::agent::sampling

#endif

#pragma once

// x86-64 as the host. Include arch/host.h, which describes these names.

#include <cpuid.h>
#include <ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "arch/landing.h"
#include "model/registers.h"

#define MEMPROF_HAS_PROBE 1

namespace memprof::arch {

constexpr uint64_t page_bytes() {
  return 4096;
}
constexpr uint64_t line_bytes() {
  return 64;
}

/// From CPUID's leaf 0x80000006 on AMD, and from its leaf 0x18 on Intel since Ice Lake.
inline uint32_t tlb_pages() {
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  uint32_t most = __get_cpuid(0x80000006, &a, &b, &c, &d) != 0 ? b >> 16 & 0xfff : 0;
  // From Zen 5 on it is in units of 32. A hypervisor may hide the bit that says so (L2TlbSizeX32 in
  // leaf 0x80000021), but no earlier 64-bit core has so few.
  constexpr uint32_t kFewestPages = 512;
  if (most != 0) return most < kFewestPages ? 32 * most : most;
  constexpr unsigned kInstructionsOnly = 2;
  for (unsigned sub = 0; sub < 16 && __get_cpuid_count(0x18, sub, &a, &b, &c, &d) != 0; ++sub) {
    const bool maps_small_pages = (b & 1) != 0 && (d & 0x1f) != kInstructionsOnly;
    if (maps_small_pages && (b >> 16) * c > most) most = (b >> 16) * c;
  }
  return most;
}

inline FrameRegisters frame_of(const ucontext_t& context) {
  const auto at = [&](int name) { return static_cast<uint64_t>(context.uc_mcontext.gregs[name]); };
  return {at(REG_RIP), at(REG_RSP), at(REG_RBP)};
}

inline Registers registers_of(const ucontext_t& context) {
  constexpr std::array kOrder = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                 REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15};
  const auto& saved = context.uc_mcontext.gregs;
  Registers registers = {.flags = static_cast<uint64_t>(saved[REG_EFL])};
  for (size_t i = 0; i < kOrder.size(); ++i) registers.general[i] = saved[kOrder[i]];
  return registers;
}

/// Two words for each of xmm0 to xmm15.
inline std::array<uint64_t, 32> vector_words_of(const ucontext_t& context) {
  std::array<uint64_t, 32> words;
  std::memcpy(words.data(), context.uc_mcontext.fpregs->_xmm, sizeof words);
  return words;
}

/// rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, the flags and r8 to r15, as <asm/perf_regs.h> numbers
/// them. A sample has their values in that order.
inline constexpr uint64_t kPerfRegisterMask = 0xff02ff;

inline Registers registers_from_perf(const void* values) {
  constexpr std::array kSlots = {0, 2, 3, 1, 7, 6, 4, 5, 9, 10, 11, 12, 13, 14, 15, 16};
  std::array<uint64_t, kSlots.size() + 1> words;
  std::memcpy(words.data(), values, sizeof words);
  Registers registers = {.flags = words[8]};
  for (size_t i = 0; i < kSlots.size(); ++i) registers.general[i] = words[kSlots[i]];
  return registers;
}

/// The time-stamp counter. The reading does not wait for earlier instructions.
inline uint64_t read_cycles() {
  return __builtin_ia32_rdtsc();
}
/// No later instruction starts, even speculatively, until the earlier loads have finished.
inline void wait_for_loads() {
  __builtin_ia32_lfence();
}
/// Returns when no cache has the line.
inline void flush_line(const void* address) {
  __builtin_ia32_clflush(address);
  __builtin_ia32_mfence();
}

extern "C" uint32_t memprof_stopwatches(uint64_t address);

/// The cycles that a load of one byte takes, with the cost of reading the counter. The load stands
/// in for the instruction at `ip`, and runs from an address that follows from that one, so that a
/// prefetcher which tracks strides by instruction still sees them.
inline uint32_t time_load(uint64_t ip, uint64_t address) {
  const auto first = reinterpret_cast<uintptr_t>(&memprof_stopwatches);
  return reinterpret_cast<decltype(&memprof_stopwatches)>(first + ip % 64 * 32)(address);
}

/// 0, which the CPU does not know until it has loaded the byte at `address`.
inline uint64_t zero_after_load(uint64_t address) {
  uint64_t zero = 0;
  asm volatile("movzbl (%1), %k0; shr $8, %0" : "=r"(zero) : "r"(address) : "cc");
  return zero;
}

/// Optimised code uses rbp for data, so a walk needs .eh_frame.
inline constexpr bool kKeepsFrameRecords = false;
// From the psABI's "DWARF Register Number Mapping".
inline constexpr uint64_t kDwarfFramePointer = 6;
inline constexpr uint64_t kDwarfStackPointer = 7;
inline constexpr uint64_t kDwarfReturnAddress = 16;
/// r14, one of the last callee-saved registers that a compiler turns to.
inline constexpr uint64_t kDwarfLateRegister = 14;

inline uint64_t without_signature(uint64_t return_address) {
  return return_address;
}

inline uint64_t without_tag(uint64_t pointer) {
  return pointer;
}

inline constexpr bool kLandingIsKnown = true;
inline constexpr Landing kWatchpointLanding = {};
inline constexpr uint64_t kBreakpointBytes = 8;

extern "C" void memprof_return_from_signal();
inline constexpr void (*kSignalRestorer)() = memprof_return_from_signal;

}  // namespace memprof::arch

#pragma once

// AArch64 as the host. Include arch/host.h, which describes these names.

#include <ucontext.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>

#include "arch/landing.h"
#include "model/registers.h"

#define MEMPROF_HAS_PROBE 0

namespace memprof::arch {

inline uint64_t page_bytes() {
  return ::getpagesize();
}
/// Bits 19:16 of CTR_EL0 are the logarithm of the smallest data line, in 4-byte words.
inline uint64_t line_bytes() {
  uint64_t cache_type = 0;
  asm("mrs %0, ctr_el0" : "=r"(cache_type));
  return uint64_t{4} << (cache_type >> 16 & 0xf);
}

inline uint32_t tlb_pages() {
  return 0;
}

inline FrameRegisters frame_of(const ucontext_t& context) {
  return {context.uc_mcontext.pc, context.uc_mcontext.sp, context.uc_mcontext.regs[29]};
}
inline Registers registers_of(const ucontext_t& context) {
  Registers registers = {.flags = context.uc_mcontext.pstate};
  std::memcpy(registers.general.data(), context.uc_mcontext.regs, sizeof context.uc_mcontext.regs);
  registers.general.back() = context.uc_mcontext.sp;
  return registers;
}

/// x0 to x30 and sp. The kernel does not offer the flags.
inline constexpr uint64_t kPerfRegisterMask = 0xffffffff;
inline Registers registers_from_perf(const void* values) {
  Registers registers = {.flags = Registers::kUnknownFlags};
  std::memcpy(registers.general.data(), values, sizeof registers.general);
  return registers;
}

inline uint64_t read_cycles() {
  uint64_t count = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(count));
  return count;
}
inline void wait_for_loads() {
  asm volatile("dsb ld; isb" : : : "memory");
}

/// Compilers keep a chain of frame records even when they optimise.
inline constexpr bool kKeepsFrameRecords = true;
inline constexpr uint64_t kDwarfFramePointer = 29;
inline constexpr uint64_t kDwarfStackPointer = 31;
inline constexpr uint64_t kDwarfReturnAddress = 30;
inline constexpr uint64_t kDwarfLateRegister = 27;

/// Pointer authentication signs a saved return address in its top bits.
inline uint64_t without_signature(uint64_t return_address) {
  return return_address & ((uint64_t{1} << 48) - 1);
}

/// Loads and stores ignore the top byte.
inline uint64_t without_tag(uint64_t pointer) {
  return pointer << 8 >> 8;
}

/// The architecture lets a core abandon a load that waits, or run some way past it.
inline constexpr bool kLandingIsKnown = false;
inline constexpr Landing kWatchpointLanding = kOnTheAccess;
inline constexpr uint64_t kBreakpointBytes = 4;

/// The kernel returns through the vdso.
inline constexpr void (*kSignalRestorer)() = nullptr;

}  // namespace memprof::arch

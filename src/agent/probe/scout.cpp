#include "agent/probe/scout.h"

#ifdef __x86_64__

#include <cstring>

#include "agent/ticks/thread_state.h"
#include "base/clock.h"

namespace memprof::agent::sampling {
namespace {

/// How long to look for the next execution of a load.
constexpr uint64_t kRecoveryNs = 150'000;
constexpr unsigned kStepsBetweenClocks = 64;
/// In code that is spread over many pages, a probe of the usual length ends before it may time
/// anything. So it goes on for this many steps, if it may.
constexpr unsigned kWorthwhileSteps = 4 * TimedMemory::kWindow;

}  // namespace

Registers registers_of(const ucontext_t& context) {
  constexpr int kOrder[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                            REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  Registers registers;
  for (size_t i = 0; i < registers.general.size(); ++i) {
    registers.general[i] = context.uc_mcontext.gregs[kOrder[i]];
  }
  registers.flags = context.uc_mcontext.gregs[REG_EFL];
  return registers;
}

/// Code cannot be decoded backwards, so it tries every length. A false yes only costs time.
bool Scout::follows_overwriting_load(uint64_t ip) {
  constexpr uint64_t kShortestLoad = 2;
  constexpr uint64_t kLongestLoad = 10;
  for (uint64_t length = kShortestLoad; length <= kLongestLoad; ++length) {
    const run_ahead::Instruction* guess = interpreter_.decode(ip - length);
    if (guess != nullptr && guess->end() == ip && guess->overwrites_address()) return true;
  }
  return false;
}

void Scout::explore(const ucontext_t& context, wire::SampleMessage* sample, ProbeTime time) {
  start_ns_ = monotonic_ns();
  start_cycles_ = __builtin_ia32_rdtsc();
  const uint64_t ip = context.uc_mcontext.gregs[REG_RIP];
  std::array<uint64_t, 32> xmm;
  std::memcpy(xmm.data(), context.uc_mcontext.fpregs->_xmm, sizeof xmm);
  memory_.begin_run(time.usual_ns != 0);
  interpreter_.start(ip, registers_of(context),
                     reinterpret_cast<uint64_t>(__builtin_thread_pointer()), xmm);

  bool recovering = sample != nullptr && follows_overwriting_load(ip);
  bool probing = time.usual_ns != 0;
  for (unsigned steps = 1; recovering || probing; ++steps) {
    const run_ahead::Instruction* done = interpreter_.step();
    if (done == nullptr) return;
    memory_.advance();
    if (recovering && done->end() == ip) {
      recovering = false;
      if (done->accesses_memory() && interpreter_.address().known) {
        sample->later_ip = done->ip;
        sample->later_addr = interpreter_.address().bits;
      }
    }
    if (steps % kStepsBetweenClocks != 0) continue;
    const uint64_t spent_ns = monotonic_ns() - start_ns_;
    recovering &= spent_ns < kRecoveryNs;
    probing &= spent_ns < (steps < kWorthwhileSteps ? time.longest_ns : time.usual_ns) &&
               !memory_.has_enough();
  }
}

void Scout::send_probe(uint64_t time_ns, bool undisturbed) {
  if (!undisturbed || memory_.lost_caches()) memory_.begin_run(false);
  const auto cycles = static_cast<float>(__builtin_ia32_rdtsc() - start_cycles_);
  const uint64_t now_ns = monotonic_ns();
  const wire::ProbeMessage probe = {
      time_ns, now_ns, static_cast<float>(now_ns - start_ns_) / cycles, memory_.hit_cycles()};
  send_message(wire::kProbeMessage, probe, std::as_bytes(memory_.timed_loads()));
  memory_.begin_run(false);
}

}  // namespace memprof::agent::sampling

#endif

#pragma once

#include <ucontext.h>

#include "agent/probe/timed_memory.h"
#include "agent/wire/messages.h"
#include "arch/x86/run_ahead/interpreter.h"

namespace memprof::agent::sampling {

Registers registers_of(const ucontext_t& context);

/// Zeros for no probe.
struct ProbeTime {
  uint64_t usual_ns = 0;
  uint64_t longest_ns = 0;  ///< For one that gets on slowly.
};

/// Runs ahead of an interrupted x86-64 thread, on that thread. Like its interpreter, it must be
/// constructed in zeroed memory.
class Scout {
 public:
  explicit Scout(run_ahead::ZydisCalls zydis) : interpreter_(zydis, memory_) {}

  /// If the instruction before the sample's may have overwritten its own address, fills in the one
  /// that it uses next. For as long as `time` allows, times the loads that it meets.
  /// It may fault at any point; what it had found by then holds.
  void explore(const ucontext_t& context, wire::SampleMessage* sample, ProbeTime time);

  /// Sends what the last exploration timed, once, as a probe that began at `time_ns`.
  /// Unless it was `undisturbed`, the probe is sent empty.
  void send_probe(uint64_t time_ns, bool undisturbed);

 private:
  bool follows_overwriting_load(uint64_t ip);

  TimedMemory memory_;
  uint64_t start_ns_ = 0;
  uint64_t start_cycles_ = 0;
  run_ahead::Interpreter interpreter_;
};

}  // namespace memprof::agent::sampling

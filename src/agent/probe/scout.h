#pragma once

#include <ucontext.h>

#include "agent/probe/timed_memory.h"
#include "agent/probe/tracer.h"
#include "agent/wire/messages.h"
#include "arch/run_ahead.h"

namespace memprof::agent::sampling {

/// Zeros for no probe.
struct ProbeTime {
  uint64_t usual_ns = 0;
  uint64_t longest_ns = 0;   ///< For one that gets on slowly.
  bool times_loads = false;  ///< If not, it only traces them.
};

/// Runs ahead of an interrupted thread, on that thread. Like its interpreter, it must be
/// constructed in zeroed memory.
class Scout {
 public:
  explicit Scout(arch::DecoderLibrary decoder) : interpreter_(decoder, memory_) {}

  /// If the instruction before the sample's may have overwritten its own address, fills in the one
  /// that it uses next. For as long as `time` allows, traces the accesses that it meets, and times
  /// the loads. It may fault at any point; what it had found by then holds.
  void explore(const ucontext_t& context, wire::SampleMessage* sample, ProbeTime time);

  /// Sends what the last exploration found, once, as a probe that began at `time_ns`.
  /// Unless it was `undisturbed`, its timings are left out.
  void send_probe(uint64_t time_ns, bool undisturbed);

 private:
  TimedMemory memory_;
  Tracer tracer_;
  uint64_t start_ns_ = 0;
  uint64_t start_cycles_ = 0;
  arch::Interpreter interpreter_;
};

}  // namespace memprof::agent::sampling

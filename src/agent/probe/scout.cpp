#include "agent/probe/scout.h"

#include <algorithm>

#include "agent/ticks/thread_state.h"
#include "arch/host.h"
#include "base/clock.h"

#if MEMPROF_HAS_PROBE

namespace memprof::agent::sampling {
namespace {

/// How long to look for the next execution of a load.
constexpr uint64_t kRecoveryNs = 150'000;
constexpr unsigned kStepsBetweenClocks = 64;
/// In code that is spread over many pages, a probe of the usual length ends before it may time
/// anything. So it goes on for this many steps, if it may.
constexpr unsigned kWorthwhileSteps = 4 * TimedMemory::kWindow;

}  // namespace

void Scout::explore(const ucontext_t& context, wire::SampleMessage* sample, ProbeTime time) {
  start_ns_ = monotonic_ns();
  start_cycles_ = arch::read_cycles();
  const uint64_t ip = arch::frame_of(context).ip;
  if (time.usual_ns != 0) tracer_.begin_run();
  memory_.begin_run(time.times_loads);
  interpreter_.start(ip, arch::registers_of(context),
                     reinterpret_cast<uint64_t>(__builtin_thread_pointer()),
                     arch::vector_words_of(context));

  bool recovering = sample != nullptr && interpreter_.follows_overwriting_load(ip);
  bool probing = time.usual_ns != 0;
  for (unsigned steps = 1; recovering || probing; ++steps) {
    const auto* done = interpreter_.step();
    if (done == nullptr) return;
    memory_.advance();
    if (probing) tracer_.follow(*done, interpreter_);
    if (recovering && done->end() == ip) {
      recovering = false;
      if (done->uses_address() && interpreter_.address().known) {
        sample->later_ip = done->ip;
        sample->later_addr = interpreter_.address().bits;
      }
    }
    if (steps % kStepsBetweenClocks != 0) continue;
    const uint64_t spent_ns = monotonic_ns() - start_ns_;
    recovering &= spent_ns < kRecoveryNs;
    probing &= spent_ns < (steps < kWorthwhileSteps ? time.longest_ns : time.usual_ns) &&
               !(time.times_loads && memory_.has_enough());
  }
}

void Scout::send_probe(uint64_t time_ns, bool undisturbed) {
  if (!undisturbed || memory_.lost_caches()) memory_.begin_run(false);
  const auto cycles = static_cast<float>(arch::read_cycles() - start_cycles_);
  const uint64_t now_ns = monotonic_ns();
  const wire::ProbeMessage probe = {
      time_ns, now_ns, static_cast<float>(now_ns - start_ns_) / cycles, memory_.hit_cycles()};
  send_message(wire::kProbeMessage, probe, std::as_bytes(memory_.timed_loads()));
  memory_.begin_run(false);
  for (auto traces = tracer_.take_traces(); !traces.empty();) {
    const auto some = traces.first(std::min(traces.size(), wire::kMaxTracedAccesses));
    send_message(wire::kTraceMessage, wire::TraceMessage{time_ns}, std::as_bytes(some));
    traces = traces.subspan(some.size());
  }
}

}  // namespace memprof::agent::sampling

#endif

#include "record/diagnosis.h"

#include <unistd.h>

#include <functional>

#include "perf/live/breakpoint.h"
#include "perf/live/sampler.h"
#include "record/sources/agent_source.h"
#include "record/timer/landing_note.h"
#include "system/landing.h"

namespace memprof::record {
namespace {

/// `attempt` throws if the subject does not work, and may add lines if it does.
Diagnosis examine(std::string_view subject, const std::string& benefit,
                  const std::function<void(Diagnosis&)>& attempt) {
  Diagnosis diagnosis = {std::string(subject), true, {benefit}};
  try {
    attempt(diagnosis);
  } catch (const perf::Unavailable& unavailable) {
    diagnosis = {diagnosis.subject, false, {unavailable.reason, unavailable.remedy}};
  } catch (const Error& error) {
    diagnosis = {diagnosis.subject, false, {error.what()}};
  }
  return diagnosis;
}

Diagnosis examine_perf_source(perf::Kernel& kernel, Source source, const std::string& benefit) {
  return examine(source_name(source), benefit, [&](Diagnosis& diagnosis) {
    Run run;
    perf::Sampler(kernel, {source}, {{::getpid()}}).describe_run(run);
    diagnosis.lines.insert(diagnosis.lines.end(), run.notes.begin(), run.notes.end());
  });
}

}  // namespace

std::vector<Diagnosis> diagnose_sources(perf::Kernel& kernel) {
  const std::string hardware = "the latency and level of each access, beside what timer gives";
  const std::string doubt = note_on_landing(system::interrupt_landing());
  const std::string time = doubt.empty() ? "the time spent at each access" : "time, but " + doubt;
  return {examine_perf_source(kernel, Source::kPebs, hardware),
          examine_perf_source(kernel, Source::kIbs, hardware),
          examine_perf_source(kernel, Source::kSpe, hardware),
          examine_perf_source(kernel, Source::kTimer, time),
          examine(source_name(Source::kSignal), "the same, for dynamically linked programs",
                  [](Diagnosis&) { const AgentSource agent({}); }),
          examine_perf_source(kernel, Source::kFaults, "the first touch of each page")};
}

std::vector<Diagnosis> diagnose_features(perf::Kernel& kernel) {
  const auto whole_system = [&](Diagnosis&) {
    try {
      const perf::Sampler sampler(kernel, {Source::kTimer}, {});
    } catch (const perf::Refused& refused) {
      if (refused.remedy != perf::paranoid_remedy(2)) throw;
      throw perf::Unavailable(refused.reason, perf::paranoid_remedy(0));
    }
  };
  const auto debug_registers = [&](Diagnosis&) {
    alignas(8) static uint64_t watched = 0;
    const auto watch = perf::Breakpoint::arm(kernel, ::gettid(), perf::Breakpoint::Kind::kWrite,
                                             reinterpret_cast<uint64_t>(&watched), 1);
    std::vector<RawSample> hits;
    __atomic_store_n(&watched, 1, __ATOMIC_SEQ_CST);
    if (watch) watch->drain(hits);
    if (hits.empty()) fail("none can be armed, so timer finds fewer addresses in pointer chases");
  };
  return {examine("record -a", "every process can be sampled", whole_system),
          examine("breakpoints", "timer can recover overwritten addresses", debug_registers)};
}

}  // namespace memprof::record

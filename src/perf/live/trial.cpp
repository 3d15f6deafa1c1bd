#include "perf/live/trial.h"

#include <algorithm>
#include <array>

#include "perf/abi/sample_format.h"
#include "perf/live/event_set.h"
#include "perf/live/spe_rings.h"
#include "perf/plan/refusal.h"

namespace memprof::perf {
namespace {

constexpr int kMostTrialRounds = 40;

/// The plan's hardware counters, for this thread alone, and so that any access will do.
std::vector<Counter> trial_counters(const Request& request, const Plan& plan) {
  constexpr uint64_t kLeastThreshold = 3;
  constexpr uint64_t kOnlyL3Misses = 1 << 16;
  std::vector<Counter> counters;
  for (Counter counter : plan.counters) {
    const Event& event = plan.events[counter.event];
    // An event of the user's choice need not be about memory, but IBS always is.
    const bool ibs = event.source == Source::kIbs;
    if (!ibs && (event.source != Source::kPebs || !request.events.empty())) continue;
    perf_event_attr& attr = counter.attr;
    if (attr.exclude_user != 0) continue;
    attr.inherit = attr.freq = 0;
    attr.sample_period = ibs ? 65'536 : 10'007;
    attr.sample_type = basic_attr(0, 0).sample_type | PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
    attr.sample_regs_user = attr.sample_stack_user = 0;
    if (ibs) attr.config &= ~kOnlyL3Misses;
    if (event.latency_threshold != 0) attr.config1 = ibs ? 0 : kLeastThreshold;
    counters.push_back(counter);
  }
  return counters;
}

void load_and_store() {
  std::array<volatile uint64_t, 64> words = {};
  for (size_t i = 0; i < 200'000; ++i) words[i % words.size()] = words[(i + 7) % words.size()] + 1;
}

std::string note_on_silence(std::string_view source) {
  return fmt::format(
      "{} took no sample in a trial, so its tables may stay empty; `memprof doctor "
      "--self-test` tries it for longer",
      source);
}

void try_spe(Kernel& kernel, Plan& plan) {
  Plan trial = plan;
  for (Event& event : trial.events) event.latency_threshold = 0;
  for (Counter& counter : trial.spe_counters) {
    counter.attr.inherit = 0;
    counter.attr.config2 = 0;
    if (counter.attr.sample_period != 0) counter.attr.sample_period = 4096;
  }
  SpeRings rings(kernel, trial, {.threads = {0}});
  if (rings.map(2) != 0) return;
  rings.connect();
  std::vector<Observation> samples;
  for (int round = 0; round < kMostTrialRounds && samples.empty() && rings.mistimed() == 0;
       ++round) {
    rings.start();
    load_and_store();
    rings.stop();
    rings.drain(samples);
  }
  if (rings.mistimed() != 0) {
    throw Unavailable("SPE's timestamps are not on the counter that programs can read",
                      "use --source timer");
  }
  const auto has_address = [](const Observation& one) {
    return std::get<RawSample>(one).sample.addr != 0;
  };
  if (samples.empty()) {
    plan.notes.push_back(note_on_silence("SPE"));
  } else if (std::ranges::none_of(samples, has_address)) {
    throw Unavailable("SPE gives no data addresses", "use --source timer");
  }
}

}  // namespace

void take_trial_samples(Kernel& kernel, const Request& request, Plan& plan) {
  if (plan.source == Source::kSpe && request.events.empty()) return try_spe(kernel, plan);
  const std::vector<Counter> counters = trial_counters(request, plan);
  if (counters.empty()) return;
  EventSet events(kernel, counters, {.threads = {0}});
  if (events.map(1) != 0) return;  // The recording's own rings will say why.
  events.connect();
  const SampleFormat format(counters[0].attr, {.has_addresses = true}, 0);
  bool has_sample = false;
  bool has_address = false;
  const auto read = [&](std::string_view record) {
    SampleOffsets scratch;
    const SampleOffsets* offsets = format.locate(record, scratch);
    if (header_of(record).type != PERF_RECORD_SAMPLE || offsets == nullptr) return;
    has_sample = true;
    has_address |= SampleView(record.data(), format, *offsets).addr() != 0;
  };
  for (int round = 0; round < kMostTrialRounds && !has_address; ++round) {
    for (size_t i = 0; i < counters.size(); ++i) events.set_enabled(i, true);
    load_and_store();
    // Disabling flushes what the CPU has buffered.
    for (size_t i = 0; i < counters.size(); ++i) events.set_enabled(i, false);
    for (Ring& ring : events.rings()) ring.drain(read);
  }
  if (has_address) return;
  const bool ibs = plan.source == Source::kIbs;
  if (has_sample && ibs) {
    throw Unavailable("IBS gives no data addresses, as before Linux 6.1",
                      "upgrade the kernel, or use --source timer");
  }
  if (has_sample) {
    throw Unavailable("PEBS gives no data addresses, as in many virtual machines",
                      "use --source timer, or a bare-metal machine");
  }
  plan.notes.push_back(note_on_silence(ibs ? "IBS" : "PEBS"));
}

}  // namespace memprof::perf

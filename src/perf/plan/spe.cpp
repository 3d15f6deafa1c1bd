#include "perf/plan/spe.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/text.h"
#include "perf/abi/spe_samples.h"
#include "perf/plan/event_spec.h"
#include "perf/plan/refusal.h"
#include "system/settings.h"

namespace memprof::perf {
namespace {

/// In operations of every kind. A busy core runs a few hundred times as many in a second as one
/// that waits for memory, and the recorder must keep up with all of the former.
constexpr uint64_t kSpePeriod = 65'536;
constexpr uint64_t kSpeRetiredOnly = 1 << 1;

uint64_t spe_capability(const Pmu& pmu, std::string_view name) {
  return parse_unsigned(pmu.capability(name)).value_or(0);
}

/// The terms of -e, which hold for every kind of core, or else memprof's own.
EventSpec spe_spec(const Request& request, const std::vector<Pmu>& pmus) {
  const Pmu& pmu = pmus[0];
  EventSpec spec = {&pmu, "arm_spe"};
  if (request.events.empty()) {
    pmu.set_term("jitter", 1, spec.codes);
    pmu.set_term("event_filter", kSpeRetiredOnly, spec.codes);
    pmu.set_term("load_filter", request.operation != Operation::kStore, spec.codes);
    pmu.set_term("store_filter", request.operation != Operation::kLoad, spec.codes);
    return spec;
  }
  const std::vector<EventSpec> specs = parse_events(request.events[0], pmus);
  if (specs.size() > 1 || request.events.size() > 1) {
    fail_usage("SPE takes one event at a time; give -e once, as in {}/load_filter=1/", pmu.name());
  }
  if (request.operation && request.operation != Operation::kLoadStore) {
    fail_usage("-t and -e both choose the events; give one");
  }
  return specs[0];
}

void set_spe_threshold(const Pmu& pmu, uint64_t cycles, perf_event_attr& attr) {
  const uint64_t most = spe_capability(pmu, "count_size") == 16 ? 0xffff : 0xfff;
  if (cycles > most) {
    fail_usage("a latency threshold of {} is out of this CPU's range; give 0 to {}", cycles, most);
  }
  if (attr.config2 != 0 && attr.config2 != cycles) {
    fail_usage("--ldlat and min_latency give different thresholds; drop one");
  }
  pmu.set_term("min_latency", cycles, attr);
}

uint64_t choose_spe_period(const Request& request, const EventSpec& spec,
                           const std::vector<Pmu>& pmus, std::vector<std::string>& notes) {
  uint64_t least = 0;
  for (const Pmu& pmu : pmus) least = std::max(least, spe_capability(pmu, "min_interval"));
  const bool has_own_rate = spec.period || spec.frequency_hz;
  if (const auto rate_hz = has_own_rate ? spec.frequency_hz : request.frequency_hz) {
    const uint64_t period = spe_period(kSecondNs / *rate_hz, least);
    notes.push_back(fmt::format(
        "SPE cannot keep a frequency, so it samples one in {} operations; -c sets that", period));
    return period;
  }
  const uint64_t wanted = spec.period.value_or(request.period.value_or(kSpePeriod));
  const uint64_t period = spe_period(wanted, least);
  if (period != wanted) {
    notes.push_back(fmt::format("SPE's period is {}: it counts in steps of 256, from {} on", period,
                                spe_period(0, least)));
  }
  return period;
}

[[noreturn]] void fail_spe(const perf_event_attr& attr, int error) {
  if (error == EACCES) {
    const bool physical = spe_event(attr, "").has_phys_addresses;
    throw Unavailable(fmt::format("{} is not permitted to this user",
                                  physical ? "--phys-data" : "SPE in the kernel"),
                      paranoid_remedy(1));
  }
  const std::string cause = fmt::format("the kernel refuses SPE ({})", errno_text(error));
  if (error == EBUSY)
    throw Unavailable(cause, "stop the profiler that holds it, or use --source timer");
  throw Unavailable(cause, error == EOPNOTSUPP ? "this core lacks a filter of -e, so drop it"
                                               : "use --source timer");
}

/// Changes the attribute of every counter until each PMU accepts it.
void step_spe_down(Kernel& kernel, const Request& request, const EventSpec& spec,
                   const Target& target, Plan& plan) {
  bool may_drop_filters = request.events.empty();
  for (size_t accepted = 0; accepted < plan.spe_counters.size();) {
    const perf_event_attr attr = plan.spe_counters[accepted].attr;
    const int error = try_counter(kernel, plan.spe_counters[accepted], target);
    if (error == 0) {
      ++accepted;
    } else if (error == EACCES && attr.exclude_kernel == 0 && !spec.kernel) {
      for (Counter& counter : plan.spe_counters) counter.attr.exclude_kernel = 1;
      plan.notes.push_back("kernel code is not sampled; to include it, " + paranoid_remedy(1));
    } else if (error == EOPNOTSUPP && std::exchange(may_drop_filters, false)) {
      for (Counter& counter : plan.spe_counters) {
        for (const char* term : {"event_filter", "load_filter", "store_filter", "min_latency"}) {
          spec.pmu->set_term(term, 0, counter.attr);
        }
      }
      plan.notes.emplace_back(
          "this core's SPE lacks a filter, so memprof filters, and the ring fills sooner");
    } else {
      fail_spe(attr, error);
    }
  }
}

}  // namespace

uint64_t read_midr(const Kernel& kernel, uint32_t cpu) {
  const std::string midr = system::read_setting(fmt::format(
      "{}/devices/system/cpu/cpu{}/regs/identification/midr_el1", kernel.sysfs_root(), cpu));
  return parse_unsigned(midr).value_or(0);
}

void plan_spe(Kernel& kernel, const Request& request, const Target& target,
              const std::vector<Pmu>& pmus, Plan& plan) {
  if (request.skid)
    fail_usage("SPE takes its samples without interrupts, so it has no skid; drop --skid");
  if (request.callers) {
    plan.notes.emplace_back(
        "SPE's samples have no call paths; those of the timer do, which runs beside it without -t "
        "or -e");
  }
  const EventSpec spec = spe_spec(request, pmus);
  const Pmu& terms = *spec.pmu;
  perf_event_attr attr = sampling_attr(plan.tracker, {}, 0, spec.codes.config);
  attr.config1 = spec.codes.config1;
  attr.config2 = spec.codes.config2;
  attr.exclude_kernel = spec.user && !spec.kernel;
  attr.exclude_user = spec.kernel && !spec.user;
  attr.sample_period = choose_spe_period(request, spec, pmus, plan.notes);
  // Of the two counters that can stamp a sample, only the virtual one can be read from here.
  terms.set_term("ts_enable", 1, attr);
  terms.set_term("pct_enable", 0, attr);
  if (request.phys_addresses) terms.set_term("pa_enable", 1, attr);
  if (request.latency_threshold) set_spe_threshold(terms, *request.latency_threshold, attr);

  // An event of its own reports the switches, so that none is missed while SPE is stopped.
  Counter switches = {sampling_attr(plan.tracker, {}, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY),
                      plan.events.size()};
  switches.attr.context_switch = 1;
  for (const Pmu& pmu : pmus) {
    attr.type = pmu.type();
    const Counter counter = {attr, plan.events.size(), pmu.cpus()};
    const std::vector<uint32_t> cpus = counter_cpus(kernel, counter, target);
    if (cpus.empty()) continue;
    plan.spe_counters.push_back(counter);
    switches.cpus.insert(switches.cpus.end(), cpus.begin(), cpus.end());
  }
  if (plan.spe_counters.empty()) {
    throw Unavailable("none of the chosen CPUs has SPE", "change -C, or use --source timer");
  }
  if (switches.cpus.size() < counter_cpus(kernel, {}, target).size()) {
    plan.notes.emplace_back("some CPUs have no SPE, so it misses what runs on them");
  }
  step_spe_down(kernel, request, spec, target, plan);
  // The event is what was asked for, whoever applies its filters.
  attr.type = plan.spe_counters[0].attr.type;
  attr.exclude_kernel = plan.spe_counters[0].attr.exclude_kernel;
  plan.events.push_back(spe_event(attr, spec.name));
  plan.spe_counters.push_back(std::move(switches));
}

}  // namespace memprof::perf

#include "perf/plan/hardware.h"

#include <algorithm>

#include "perf/plan/event_spec.h"
#include "perf/plan/refusal.h"
#include "perf/plan/spe.h"
#include "perf/plan/step_down.h"

namespace memprof::perf {
namespace {

constexpr uint64_t kHardwareHz = 4000;
constexpr uint32_t kPebsThreshold = 30;

/// Says why no PMU samples memory in the way that is `wanted`.
[[noreturn]] void fail_without_pmu(const Kernel& kernel, const std::vector<Pmu>& pmus,
                                   std::optional<Source> wanted) {
  if (read_midr(kernel, 0) != 0) {
    if (wanted && wanted != Source::kSpe) {
      throw Unavailable("this is an Arm CPU, which has neither PEBS nor IBS", "use --source spe");
    }
    throw Unavailable(
        "this machine offers no SPE",
        "use --source timer, or on bare metal without KPTI run: sudo modprobe arm_spe_pmu");
  }
  if (wanted == Source::kSpe) throw Unavailable("only Arm CPUs have SPE", "use another --source");
  for (const Pmu& pmu : pmus) {
    const bool amd = pmu.name() == "cpu" && pmu.format("event").ends_with("32-35");
    const bool intel = pmu.name().starts_with("cpu") && !amd && !pmu.format("umask").empty();
    if (wanted == Source::kPebs && (amd || pmu.kind() == PmuKind::kIbsOp)) {
      throw Unavailable("this is an AMD CPU, which has no PEBS", "use --source ibs");
    }
    if (wanted == Source::kIbs && intel) {
      throw Unavailable("this is an Intel CPU, which has no IBS", "use --source pebs");
    }
    if (amd) {
      throw Unavailable("IBS is off or hidden by the hypervisor",
                        "enable it in the firmware of a bare-metal machine, or use --source timer");
    }
    if (intel && pmu.capability("pmu_name").starts_with("generic")) {
      throw Unavailable("this kernel does not know the CPU's PEBS",
                        "upgrade the kernel, or use --source timer");
    }
    if (intel) {
      throw Unavailable("this PMU has no PEBS for memory, as in most virtual machines",
                        "use --source timer, or a bare-metal machine");
    }
  }
  const char* what = !wanted ? "PEBS or IBS" : (wanted == Source::kPebs ? "PEBS" : "IBS");
  throw Unavailable(fmt::format("this machine has no {}", what),
                    "use --source timer, or a bare-metal x86 machine");
}

Source source_for(PmuKind kind) {
  if (kind == PmuKind::kArmSpe) return Source::kSpe;
  return kind == PmuKind::kIbsOp ? Source::kIbs : Source::kPebs;
}

std::vector<Pmu> memory_pmus(const Kernel& kernel, std::optional<Source> wanted) {
  const std::vector<Pmu> all = list_pmus(kernel);
  std::vector<Pmu> pmus;
  for (const Pmu& pmu : all) {
    const PmuKind kind = pmu.kind();
    const Source source = source_for(kind);
    if (kind != PmuKind::kOther && wanted.value_or(source) == source) pmus.push_back(pmu);
  }
  if (pmus.empty()) fail_without_pmu(kernel, all, wanted);
  return pmus;
}

/// In the spelling of -e.
std::vector<std::string> default_events(const std::vector<Pmu>& pmus, const Request& request,
                                        Plan& plan) {
  if (plan.source == Source::kIbs) return {"ibs_op/cnt_ctl=1/"};
  std::vector<std::string> events;
  for (const Pmu& pmu : pmus) {
    if (request.operation != Operation::kStore) {
      events.push_back(fmt::format("{}/mem-loads,ldlat={}/", pmu.name(),
                                   request.latency_threshold.value_or(kPebsThreshold)));
    }
    if (request.operation == Operation::kLoad) continue;
    if (!pmu.alias("mem-stores").empty()) {
      events.push_back(pmu.name() + "/mem-stores/");
    } else if (request.operation) {
      throw Unavailable("this CPU's PEBS cannot sample stores", "use -t load, or --source timer");
    } else {
      plan.notes.emplace_back("stores are not sampled: this CPU's PEBS sees only loads");
    }
  }
  return events;
}

void check_threshold(const Pmu& pmu, uint64_t cycles) {
  if (pmu.kind() == PmuKind::kIntelCore) {
    if (cycles >= 3 && cycles <= 0xffff) return;
    fail_usage("a latency threshold of {} is out of this CPU's range; give 3 to 65535", cycles);
  }
  if (cycles == 0) return;
  if (pmu.format("ldlat").empty()) {
    fail_usage(
        "IBS has a latency threshold only from Zen 5 and Linux 6.15 on; drop --ldlat, and use "
        "report --min-weight");
  }
  if (cycles < 128 || cycles > 2048) {
    fail_usage("a latency threshold of {} is out of this CPU's range; give 128 to 2048", cycles);
  }
}

void apply_thresholds(const Request& request, std::vector<EventSpec>& specs, Plan& plan) {
  const std::optional<uint32_t> wanted = request.latency_threshold;
  bool applied = false;
  for (EventSpec& spec : specs) {
    const bool ibs = plan.source == Source::kIbs;
    if (!ibs && !is_load_latency(spec.codes.config)) continue;
    if (wanted && spec.has_threshold && spec.codes.config1 != *wanted) {
      fail_usage("--ldlat and {} give different thresholds; drop one", spec.name);
    }
    if (wanted) spec.codes.config1 = *wanted;
    if (!ibs && !wanted && !spec.has_threshold && spec.codes.config1 == 0) {
      spec.codes.config1 = kPebsThreshold;
    }
    check_threshold(*spec.pmu, spec.codes.config1);
    applied = request.operation != Operation::kStore || spec.codes.config1 == 0;
    if (ibs && spec.codes.config1 != 0) {
      plan.notes.emplace_back("with a threshold, IBS samples no stores and no L1 hits");
    }
  }
  if (wanted && !applied) fail_usage("--ldlat applies to loads, and none are sampled; drop it");
}

std::vector<EventSpec> choose_events(const std::vector<Pmu>& pmus, const Request& request,
                                     Plan& plan) {
  const bool one_operation = request.operation && request.operation != Operation::kLoadStore;
  if (one_operation && plan.source == Source::kIbs) {
    plan.only_operation = request.operation;
  } else if (one_operation && !request.events.empty()) {
    fail_usage("-t and -e both choose the events; give one");
  }
  if (request.latency_threshold) check_threshold(pmus[0], *request.latency_threshold);
  std::vector<EventSpec> specs;
  for (const std::string& text :
       request.events.empty() ? default_events(pmus, request, plan) : request.events) {
    std::ranges::move(parse_events(text, pmus), std::back_inserter(specs));
  }
  apply_thresholds(request, specs, plan);
  return specs;
}

// Level 3 has IPs that are no more exact, takes a counter that others need, and misstates periods.
uint32_t best_precise_level(const EventSpec& spec) {
  if (spec.pmu->kind() == PmuKind::kIbsOp) return 0;
  return spec.precise_level.value_or(std::min(spec.pmu->max_precise(), 2U));
}

void set_event_rate(const Kernel& kernel, const EventSpec& spec, Request request,
                    perf_event_attr& attr) {
  if (spec.period || spec.frequency_hz) {
    request.period = spec.period;
    request.frequency_hz = spec.frequency_hz;
  }
  // The kernel rounds it down so, and costs must follow.
  if (spec.pmu->kind() == PmuKind::kIbsOp && request.period) {
    request.period = std::max<uint64_t>(*request.period / 16 * 16, 16);
  }
  set_rate(kernel, request, kHardwareHz, attr);
}

/// Everything that the PMU might give.
Counter ideal_counter(const Kernel& kernel, const EventSpec& spec, const Request& request,
                      const Plan& plan) {
  const Pmu& pmu = *spec.pmu;
  Counter counter = {sampling_attr(plan.tracker, request, pmu.type(), spec.codes.config),
                     plan.events.size(), pmu.cpus()};
  perf_event_attr& attr = counter.attr;
  attr.config1 = spec.codes.config1;
  attr.config2 = spec.codes.config2;
  attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_STRUCT;
  if (request.phys_addresses) attr.sample_type |= PERF_SAMPLE_PHYS_ADDR;
  attr.precise_ip = best_precise_level(spec) & 3;
  set_event_rate(kernel, spec, request, attr);
  copy_stacks(request, attr.freq != 0 ? attr.sample_freq : kHardwareHz, attr);

  // IBS refuses every exclusion unless the kernel filters for it.
  attr.exclude_kernel = attr.exclude_hv = attr.exclude_callchain_kernel = 0;
  if (spec.user && !spec.kernel) exclude_kernel(pmu, attr);
  if (spec.kernel && !spec.user) {
    attr.exclude_user = 1;
    if (!pmu.format("swfilt").empty()) pmu.set_term("swfilt", 1, attr);
  }
  if (is_load_latency(attr.config) && !pmu.alias("mem-loads-aux").empty()) {
    perf_event_attr leader = {};
    pmu.apply("mem-loads-aux", leader);
    counter.leader_config = leader.config;
  }
  return counter;
}

}  // namespace

Plan plan_hardware(Kernel& kernel, const Request& request, const Target& target,
                   const perf_event_attr& tracker) {
  const std::vector<Pmu> pmus = memory_pmus(kernel, request.source);
  const PmuKind kind = pmus[0].kind();
  Plan plan = {.source = source_for(kind),
               .reason = request.source ? "as requested" : "this CPU samples memory accesses",
               .tracker = tracker};
  if (plan.source == Source::kSpe) {
    plan_spe(kernel, request, target, pmus, plan);
    return plan;
  }
  // The CPU can buffer many samples for one interrupt, but only on the kernel's own clock.
  if (plan.source == Source::kPebs && request.period && !request.with_agent && !request.callers &&
      !request.skid) {
    plan.tracker.use_clockid = 0;
    plan.tracker.clockid = 0;
  }
  for (const EventSpec& spec : choose_events(pmus, request, plan)) {
    Counter counter = ideal_counter(kernel, spec, request, plan);
    if (counter_cpus(kernel, counter, target).empty()) continue;
    step_down(kernel, spec, target, counter, plan.notes);
    plan.events.push_back(classify_event(counter.attr, kind, spec.name));
    plan.counters.push_back(std::move(counter));
  }
  if (plan.counters.empty()) fail_usage("no CPU that -C names has these events; change -C or -e");
  return plan;
}

}  // namespace memprof::perf

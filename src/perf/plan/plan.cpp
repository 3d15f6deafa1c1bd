#include "perf/plan/plan.h"

#include <algorithm>
#include <ctime>

#include "base/clock.h"
#include "base/error.h"
#include "perf/abi/classify.h"
#include "perf/abi/sample_format.h"
#include "perf/plan/hardware.h"
#include "perf/plan/refusal.h"
#include "system/machine.h"
#include "system/settings.h"

namespace memprof::perf {
namespace {

// An interrupt costs up to 16 us in a VM. A short program needs many samples and a long one little
// overhead, so the timer starts fast and slows down. Neither period divides a kernel tick.
constexpr uint64_t kFirstPeriodNs = 247'007;
constexpr uint64_t kLaterPeriodNs = 2'310'007;
constexpr uint64_t kFirstSamples = 4000;
/// A prime, so that it falls in step with no loop over buffers.
constexpr uint64_t kFaultsPerSample = 61;
/// The kernel fires no faster, but would report the period that was asked for.
constexpr uint64_t kShortestPeriodNs = 10'000;

/// About the most that a thread takes.
constexpr uint64_t kFaultsPerSecond = 500'000;

void copy_stack_bytes(uint64_t bytes, perf_event_attr& attr) {
  sample_registers(attr);
  attr.sample_type |= PERF_SAMPLE_STACK_USER;
  attr.sample_stack_user = static_cast<uint32_t>(bytes / 8 * 8);
}

/// Without -g, a timer copies just enough to find the line that called a library.
void copy_timer_stacks(const Request& request, uint64_t rate_hz, perf_event_attr& attr) {
  constexpr uint64_t kLibraryBytes = 1024;
  constexpr uint64_t kMostHz = 10'000;
  if (!request.callers && rate_hz <= kMostHz) copy_stack_bytes(kLibraryBytes, attr);
  copy_stacks(request, rate_hz, attr);
}

/// The first option that only a PMU can honour, or null.
const char* hardware_option(const Request& request) {
  if (!request.events.empty()) return "-e";
  if (request.latency_threshold) return "--ldlat";
  if (request.skid) return "--skid";
  return request.phys_addresses ? "--phys-data" : nullptr;
}

void check_request(const Request& request) {
  if (request.period && request.frequency_hz) fail_usage("-c and -F both set the rate; give one");
  if (request.period == 0U || request.frequency_hz == 0U) {
    fail_usage("a rate of 0 would take no samples; give -c or -F a positive number");
  }
  if (request.period > uint64_t{INT64_MAX}) fail_usage("-c is too large; give a smaller period");
  if (request.stack_bytes && !request.callers)
    fail_usage("--stack-bytes is for call paths; add -g");
  const char* option = hardware_option(request);
  if (option != nullptr && request.source && !is_hardware(*request.source)) {
    fail_usage(
        "{} needs PEBS, IBS or SPE, and means nothing to the {} source; drop it, or --source",
        option, source_name(*request.source));
  }
}

/// Mappings and tasks have an event of their own, so that their losses are told from samples'.
perf_event_attr plan_tracker(Kernel& kernel, const Target& target) {
  Counter counter = {basic_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY)};
  perf_event_attr& attr = counter.attr;
  attr.mmap = attr.mmap2 = attr.mmap_data = attr.comm = attr.comm_exec = attr.task = 1;
  attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_LOST;
  const Target own = {.threads = {0}};
  int error = try_counter(kernel, counter, own);
  if (error == EINVAL) {
    attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;  // Before Linux 6.0.
    error = try_counter(kernel, counter, own);
  }
  if (error != 0) fail_closed(kernel, error);
  if (target.threads.empty()) {
    error = try_counter(kernel, counter, target);
    if (error != 0) fail_to_open(kernel, "the whole system", error, -1);
  }
  return attr;
}

/// The timer does not see the kernel's time, of which page faults are the part that data causes.
void add_fault_costs(Kernel& kernel, const Request& request, const Target& target, Plan& plan) {
  // Unlike PAGE_FAULTS, this event comes after the fault is handled, when the page has a size.
  Counter counter = {
      sampling_attr(plan.tracker, request, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN),
      plan.events.size()};
  counter.attr.sample_period = kFaultsPerSample;
  counter.attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE;
  if (try_counter(kernel, counter, target) != 0) {
    counter.attr.sample_type &= ~uint64_t{PERF_SAMPLE_DATA_PAGE_SIZE};  // Before Linux 5.11.
  }
  copy_timer_stacks(request, kFaultsPerSecond / kFaultsPerSample, counter.attr);
  plan.counters.push_back(counter);
  plan.events.push_back(classify_event(counter.attr, PmuKind::kOther, "page-faults"));
  plan.events.back().role = Event::Role::kFaultCost;
}

void plan_timer(Kernel& kernel, const Request& request, const Target& target, Plan& plan) {
  Counter counter = {
      sampling_attr(plan.tracker, request, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK)};
  sample_registers(counter.attr);
  const uint64_t period_ns = request.frequency_hz ? kSecondNs / *request.frequency_hz
                                                  : request.period.value_or(kFirstPeriodNs);
  if (period_ns < kShortestPeriodNs) {
    fail_usage(
        "the timer fires at most every 10 us; give -F at most 100000, or -c at least 10000 (ns)");
  }
  counter.attr.sample_period = period_ns;
  copy_timer_stacks(request, kSecondNs / period_ns, counter.attr);
  plan.counters = {counter};
  if (!request.period && !request.frequency_hz) {
    // A new period would not reach inherited events, but enabling and disabling do.
    counter.attr.sample_period = kLaterPeriodNs;
    counter.successor = true;
    plan.counters.push_back(counter);
    plan.handover_samples = kFirstSamples;
  }
  Event event = classify_event(counter.attr, PmuKind::kOther, "cpu-clock");
  plan.source = event.source = Source::kTimer;
  event.has_addresses = event.has_data_source = true;
  plan.events = {event};
  if (!request.operation) add_fault_costs(kernel, request, target, plan);
}

/// A PMU's samples do not say how much of the program's time they stand for, so waiting, the
/// verdict and advice come from the timer. Options that ask for particular samples get only those.
Plan with_timer_beside(Kernel& kernel, const Request& request, const Target& target,
                       Plan hardware) {
  if (!request.events.empty() || request.operation || hardware.tracker.use_clockid == 0)
    return hardware;
  Plan timer = {.tracker = hardware.tracker};
  plan_timer(kernel,
             {.frequency_hz = request.frequency_hz,
              .callers = request.callers,
              .stack_bytes = request.stack_bytes},
             target, timer);
  for (Counter& counter : hardware.counters) counter.event += timer.events.size();
  for (Counter& counter : hardware.spe_counters) counter.event += timer.events.size();
  hardware.events.insert(hardware.events.begin(), timer.events.begin(), timer.events.end());
  hardware.counters.insert(hardware.counters.begin(), timer.counters.begin(), timer.counters.end());
  hardware.handover_samples = timer.handover_samples;
  return hardware;
}

void check_cpus(const Kernel& kernel, const Target& target) {
  const std::vector<uint32_t> online = system::online_cpus(kernel.sysfs_root());
  for (const uint32_t cpu : target.cpus) {
    if (std::ranges::binary_search(online, cpu)) continue;
    fail_usage("CPU {} is not online; give -C some of {}", cpu,
               system::read_setting(kernel.sysfs_root() + "/devices/system/cpu/online"));
  }
}

void plan_faults(Kernel& kernel, const Request& request, const Target& target, Plan& plan) {
  if (request.operation) {
    fail_usage("the faults source cannot tell loads from stores; drop -t, or --source");
  }
  Counter counter = {
      sampling_attr(plan.tracker, request, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS)};
  counter.attr.sample_type |= PERF_SAMPLE_ADDR;
  counter.attr.sample_period = 1;
  if (request.period || request.frequency_hz) set_rate(kernel, request, 0, counter.attr);
  copy_stacks(request, request.frequency_hz.value_or(kFaultsPerSecond / request.period.value_or(1)),
              counter.attr);
  // A system call that fills a new buffer touches its pages first.
  Counter with_kernel = counter;
  with_kernel.attr.exclude_kernel = with_kernel.attr.exclude_callchain_kernel = 0;
  if (try_counter(kernel, with_kernel, target) == 0) counter = with_kernel;
  plan.source = Source::kFaults;
  plan.counters = {counter};
  plan.events = {classify_event(counter.attr, PmuKind::kOther, "page-faults")};
}

}  // namespace

Plan make_plan(Kernel& kernel, const Request& request, const Target& target) {
  check_request(request);
  if (!target.cpus.empty()) check_cpus(kernel, target);
  Plan plan = {.reason = "as requested", .tracker = plan_tracker(kernel, target)};
  if (request.source == Source::kFaults) {
    plan_faults(kernel, request, target, plan);
  } else if (request.source == Source::kTimer) {
    plan_timer(kernel, request, target, plan);
  } else {
    plan = with_timer_beside(kernel, request, target,
                             plan_hardware(kernel, request, target, plan.tracker));
  }
  return plan;
}

bool insists_on_hardware(const Request& request) {
  return request.source || request.period || hardware_option(request) != nullptr;
}

perf_event_attr basic_attr(uint32_t type, uint64_t config) {
  perf_event_attr attr = {.type = type, .size = PERF_ATTR_SIZE_VER7, .config = config};
  attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                     PERF_SAMPLE_CPU;
  attr.disabled = attr.inherit = attr.sample_id_all = 1;
  attr.exclude_kernel = attr.exclude_hv = 1;
  attr.use_clockid = 1;
  attr.clockid = CLOCK_MONOTONIC;
  return attr;
}

void sample_registers(perf_event_attr& attr) {
  attr.sample_regs_user = general_register_mask();
  attr.sample_type |= PERF_SAMPLE_REGS_USER;
}

void copy_stacks(const Request& request, uint64_t rate_hz, perf_event_attr& attr) {
  constexpr uint64_t kBytesPerSecond = 80 << 20;
  constexpr uint64_t kLeastBytes = 1 << 10;
  constexpr uint64_t kMostBytes = 16 << 10;
  if (!request.callers) return;
  const uint64_t affordable =
      std::clamp(kBytesPerSecond / std::max<uint64_t>(rate_hz, 1), kLeastBytes, kMostBytes);
  copy_stack_bytes(request.stack_bytes.value_or(affordable), attr);
}

perf_event_attr sampling_attr(const perf_event_attr& tracker, const Request& request, uint32_t type,
                              uint64_t config) {
  perf_event_attr attr = basic_attr(type, config);
  attr.read_format = tracker.read_format;
  attr.use_clockid = tracker.use_clockid;
  attr.clockid = tracker.clockid;
  if (request.callers || request.skid) {
    attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr.exclude_callchain_kernel = 1;
    if (!request.callers) attr.sample_max_stack = 1;
  }
  return attr;
}

void set_rate(const Kernel& kernel, const Request& request, uint64_t default_hz,
              perf_event_attr& attr) {
  // With PERF_SAMPLE_PERIOD a software event ignores a fixed period and samples every occurrence.
  if (request.period) {
    attr.sample_period = *request.period;
    return;
  }
  // The kernel lowers this limit by itself when interrupts take long.
  const auto limit_hz = static_cast<uint64_t>(
      system::read_sysctl(kernel.sysctl_root(), "perf_event_max_sample_rate").value_or(100'000));
  if (request.frequency_hz > limit_hz) {
    fail(
        "-F {0} is above the kernel's limit of {1}; lower it, or run: sudo sysctl "
        "kernel.perf_event_max_sample_rate={0}",
        *request.frequency_hz, limit_hz);
  }
  attr.freq = 1;
  attr.sample_freq = request.frequency_hz.value_or(std::min(default_hz, limit_hz));
  attr.sample_type |= PERF_SAMPLE_PERIOD;
}

perf_event_attr leader_attr(const Counter& counter) {
  perf_event_attr attr = counter.attr;
  attr.config = *counter.leader_config;
  attr.config1 = attr.config2 = attr.sample_period = 0;
  attr.freq = 0;
  attr.precise_ip = 0;
  attr.sample_type = basic_attr(0, 0).sample_type;
  return attr;
}

std::vector<uint32_t> counter_cpus(const Kernel& kernel, const Counter& counter,
                                   const Target& target) {
  std::vector<uint32_t> cpus = system::online_cpus(kernel.sysfs_root());
  const auto allows = [](const std::vector<uint32_t>& list, uint32_t cpu) {
    return list.empty() || std::find(list.begin(), list.end(), cpu) != list.end();
  };
  std::erase_if(
      cpus, [&](uint32_t cpu) { return !allows(counter.cpus, cpu) || !allows(target.cpus, cpu); });
  return cpus;
}

int try_counter(Kernel& kernel, const Counter& counter, const Target& target) {
  const std::vector<uint32_t> cpus = counter_cpus(kernel, counter, target);
  if (cpus.empty()) return ENODEV;
  const int cpu = static_cast<int>(cpus[0]);
  const pid_t pid = target.threads.empty() || counter.whole_cpus ? -1 : 0;
  if (!counter.leader_config) return EventFd(kernel, counter.attr, pid, cpu).error();
  const EventFd leader(kernel, leader_attr(counter), pid, cpu);
  if (leader.error() != 0) return leader.error();
  // The kernel checks that a group fits the counters only for members that are enabled.
  perf_event_attr member = counter.attr;
  member.disabled = 0;
  return EventFd(kernel, member, pid, cpu, leader.get()).error();
}

}  // namespace memprof::perf

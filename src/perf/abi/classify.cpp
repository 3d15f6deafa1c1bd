#include "perf/abi/classify.h"

#include "perf/abi/spe_samples.h"

namespace memprof::perf {
namespace {

/// What an Intel event fires for, if that is one kind of access.
Operation intel_operation(uint64_t config) {
  const uint64_t code = config & 0xff;
  const uint64_t umask = config >> 8 & 0xff;
  if (is_load_latency(config)) return Operation::kLoad;
  if (code == 0xcd && umask == 2) return Operation::kStore;
  // Retired memory instructions: the low bits of the mask choose loads, stores or both.
  if (code == 0xd0 && (umask & 3) == 1) return Operation::kLoad;
  if (code == 0xd0 && (umask & 3) == 2) return Operation::kStore;
  // Retired loads, by the level that served them.
  return code >= 0xd1 && code <= 0xd4 ? Operation::kLoad : Operation::kUnknown;
}

bool is_page_fault(uint64_t config) {
  return config == PERF_COUNT_SW_PAGE_FAULTS || config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
         config == PERF_COUNT_SW_PAGE_FAULTS_MAJ;
}

Source source_of(const perf_event_attr& attr, PmuKind pmu) {
  if ((attr.sample_type & PERF_SAMPLE_ADDR) == 0) return Source::kOther;
  if (attr.type == PERF_TYPE_SOFTWARE) {
    return is_page_fault(attr.config) ? Source::kFaults : Source::kOther;
  }
  if (pmu == PmuKind::kIbsOp) return Source::kIbs;
  return pmu == PmuKind::kIntelCore && attr.precise_ip > 0 ? Source::kPebs : Source::kOther;
}

}  // namespace

bool is_load_latency(uint64_t config) {
  const uint64_t code = config & 0xffff;
  return code == 0x100b || code == 0x01cd || code == 0x05d0;
}

bool is_of_recent_core(const Event& event) {
  const uint64_t code = event.attr_config & 0xffff;
  return event.source == Source::kPebs && (code == 0x05d0 || code == 0x06d0 ||
                                           (code == 0x02cd && event.name.starts_with("cpu_core/")));
}

Event classify_event(const perf_event_attr& attr, PmuKind pmu, std::string name) {
  if (pmu == PmuKind::kArmSpe) return spe_event(attr, std::move(name));
  const auto has = [&](uint64_t fields) { return (attr.sample_type & fields) != 0; };
  Event event = {.name = std::move(name),
                 .source = source_of(attr, pmu),
                 .has_addresses = has(PERF_SAMPLE_ADDR),
                 .has_phys_addresses = has(PERF_SAMPLE_PHYS_ADDR),
                 .has_callers = has(PERF_SAMPLE_CALLCHAIN) && attr.sample_max_stack != 1,
                 .has_kernel = attr.exclude_kernel == 0,
                 .attr_type = attr.type,
                 .attr_config = attr.config,
                 .attr_config1 = attr.config1,
                 .precise_level = static_cast<uint32_t>(attr.precise_ip)};
  if (attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_DUMMY) {
    event.role = Event::Role::kTracking;
  }
  if (attr.type == PERF_TYPE_SOFTWARE) return event;

  event.has_data_source = has(PERF_SAMPLE_DATA_SRC);
  event.has_ins_latency = has(PERF_SAMPLE_WEIGHT_STRUCT);
  if (has(PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)) {
    event.latency_unit = LatencyUnit::kCycles;
  }
  if (!is_hardware(event.source)) return event;

  event.has_skid = has(PERF_SAMPLE_CALLCHAIN);
  if (event.source == Source::kIbs) {
    event.latency_threshold = attr.config1 & 0xfff;
  } else if (attr.type >= PERF_TYPE_RAW) {
    event.operation = intel_operation(attr.config);
    if (is_load_latency(attr.config)) event.latency_threshold = attr.config1 & 0xffff;
  }
  return event;
}

void FieldsSeen::correct(Event& event) const {
  if (samples_time(event.source) || event.source == Source::kSpe) return;
  if (ins_latency_ == 0) event.has_ins_latency = false;
  // Most operations touch no memory, so it takes many to show that IBS fills in nothing.
  constexpr uint64_t kTellingOperations = 100;
  const bool ibs = event.source == Source::kIbs;
  if (addr_ == 0 && samples_ >= (ibs ? kTellingOperations : 1)) event.has_addresses = false;
  // IBS gives L1 hits no latency, so there zeros are measurements. And a kind of core that the
  // program happened not to run on must keep its unit.
  const bool measures_latency =
      (ibs && event.has_addresses) || is_of_recent_core(event) ||
      (event.source == Source::kPebs && is_load_latency(event.attr_config));
  if (latency_ == 0 && !measures_latency) event.latency_unit = LatencyUnit::kNone;
}

}  // namespace memprof::perf

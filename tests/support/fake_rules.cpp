#include "support/fake_rules.h"

#include <linux/hw_breakpoint.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <ctime>

#include "system/settings.h"

namespace memprof::test {
namespace {

constexpr uint64_t kAuxCode = 0x8203;

bool measures_loads(uint64_t config) {
  return config == 0x100b || config == 0x01cd || config == 0x05d0;
}

bool counts_stores(uint64_t config) {
  return config == 0x02cd || config == 0x82d0 || config == 0x06d0;
}

bool asks_for(const perf_event_attr& attr, uint64_t fields) {
  return (attr.sample_type & fields) != 0;
}

Sample without_data(Sample access) {
  access.addr = access.phys_addr = access.latency = access.ins_latency = 0;
  access.data_src = DataSource::kNothingKnown;
  return access;
}

int check_group(const FakeOpen& member, const FakeOpen& leader) {
  const perf_event_attr& a = member.attr;
  const perf_event_attr& b = leader.attr;
  const bool alike = member.pid == leader.pid && member.cpu == leader.cpu &&
                     a.inherit == b.inherit && a.use_clockid == b.use_clockid &&
                     a.clockid == b.clockid;
  const bool one_pmu =
      a.type == b.type || a.type == PERF_TYPE_SOFTWARE || b.type == PERF_TYPE_SOFTWARE;
  return alike && one_pmu && !leader.leader_config && !a.pinned && !a.exclusive ? 0 : EINVAL;
}

/// As on x86, which cannot watch for reads alone. An A64 instruction has four bytes.
int check_breakpoint(const perf_event_attr& attr) {
#ifdef __aarch64__
  if (attr.bp_type == HW_BREAKPOINT_X) return attr.bp_len == 4 ? 0 : EINVAL;
#endif
  if (attr.bp_type == HW_BREAKPOINT_X) return attr.bp_len == sizeof(long) ? 0 : EINVAL;
  const bool valid = (attr.bp_type == HW_BREAKPOINT_W || attr.bp_type == HW_BREAKPOINT_RW) &&
                     std::has_single_bit(attr.bp_len) && attr.bp_len <= 8 &&
                     attr.bp_addr % attr.bp_len == 0;
  return valid ? 0 : EINVAL;
}

}  // namespace

bool FakeRules::Unit::is_small_core() const {
  return name == "cpu_atom" || name == "cpu_lowpower" || model == "gracemont" ||
         model == "crestmont";
}

bool FakeRules::Unit::is_since_sapphire_rapids() const {
  return is_small_core() || model.ends_with("_rapids") || model.ends_with("_hybrid");
}

FakeRules::FakeRules(const FakeMachine& machine) : machine_(machine) {
  const std::string devices = machine.sysfs + "/bus/event_source/devices/";
  for (const std::string& name : system::list_folder(devices)) {
    const auto file = [&](const char* path) { return system::read_setting(devices + name + path); };
    const auto number = [&](const char* path) {
      return static_cast<uint32_t>(std::stoul("0" + file(path)));
    };
    units_.push_back({name, file("/caps/pmu_name"), number("/type"), number("/caps/max_precise"),
                      file("/cpus") + file("/cpumask"), !file("/events/mem-loads-aux").empty(),
                      !file("/format/swfilt").empty(), !file("/caps/ldlat").empty(),
                      file("/caps/zen4_ibs_extensions").empty()});
  }
}

const FakeRules::Unit* FakeRules::unit_of(uint32_t type) const {
  for (const Unit& unit : units_) {
    if (unit.type == type) return &unit;
  }
  return nullptr;
}

int FakeRules::check(const FakeOpen& open, const FakeOpen* leader) const {
  if (machine_.filtered != 0) return machine_.filtered;
  if (machine_.paranoid > 2) return EACCES;
  if (const int error = check_attr(open.attr)) return error;
  if (const int error = check_permission(open)) return error;
  if (open.cpu > 1 || (open.cpu < 0 && open.pid < 0)) return EINVAL;
  if (leader != nullptr && check_group(open, *leader) != 0) return EINVAL;
  if (open.attr.type == PERF_TYPE_SOFTWARE) return 0;
  if (open.attr.type == PERF_TYPE_BREAKPOINT) return check_breakpoint(open.attr);

  const Unit* unit = unit_of(open.attr.type);
  if (unit == nullptr) return ENOENT;
  if (!unit->cpus.empty() && open.cpu >= 0 &&
      unit->cpus.find(std::to_string(open.cpu)) == std::string::npos)
    return ENOENT;
  const int clock = open.attr.clockid;
  if (open.attr.use_clockid && clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_RAW) {
    return EINVAL;
  }
  if (is_spe(open.attr)) return check_spe(open);
  return unit->is_ibs() ? check_ibs(*unit, open) : check_intel(*unit, open);
}

int FakeRules::check_attr(const perf_event_attr& attr) const {
  const int version = machine_.version;
  const int sample_bits = version >= 512 ? 25 : (version >= 511 ? 24 : 20);
  const int read_bits = version >= 600 ? 5 : 4;
  if (attr.size < PERF_ATTR_SIZE_VER0 || (version < 513 && attr.sig_data != 0)) return E2BIG;
  const bool valid =
      attr.sample_type >> sample_bits == 0 && attr.read_format >> read_bits == 0 &&
      !(asks_for(attr, PERF_SAMPLE_WEIGHT) && asks_for(attr, PERF_SAMPLE_WEIGHT_STRUCT)) &&
      !(attr.inherit && asks_for(attr, PERF_SAMPLE_READ) && version < 612) &&
      (!asks_for(attr, PERF_SAMPLE_REGS_USER) || attr.sample_regs_user != 0) &&
      attr.sample_stack_user % 8 == 0 && attr.sample_stack_user < UINT16_MAX &&
      !(attr.build_id && version < 512) &&
      (attr.freq ? attr.sample_freq <= machine_.max_sample_rate : attr.sample_period >> 63 == 0);
  return valid ? 0 : EINVAL;
}

int FakeRules::check_permission(const FakeOpen& open) const {
  const perf_event_attr& attr = open.attr;
  const bool sees_kernel =
      !attr.exclude_kernel || asks_for(attr, PERF_SAMPLE_PHYS_ADDR) ||
      (asks_for(attr, PERF_SAMPLE_CALLCHAIN) && !attr.exclude_callchain_kernel);
  const bool denied = (machine_.paranoid > 1 && sees_kernel) ||
                      (machine_.paranoid > 0 && open.pid == -1) || open.pid == machine_.foreign_pid;
  return denied ? EACCES : 0;
}

int FakeRules::check_intel(const Unit& unit, const FakeOpen& open) const {
  const perf_event_attr& attr = open.attr;
  if (attr.precise_ip > unit.max_precise) return EOPNOTSUPP;
  if (attr.precise_ip != 0 && attr.sample_period == 0) return EINVAL;
  const bool first_counter = attr.precise_ip == 3 && unit.is_since_sapphire_rapids();
  const uint64_t least_period =
      first_counter ? 128 : (unit.model == "nehalem" || unit.model == "haswell" ? 32 : 1);
  if (!attr.freq && attr.sample_period != 0 && attr.sample_period < least_period) return EINVAL;
  if (!measures_loads(attr.config)) return 0;
  if (attr.config1 > 0xffff) return EINVAL;
  if (machine_.guest == FakeMachine::Guest::kNoThreshold) return ENXIO;
  if (unit.needs_aux && asks_for(attr, PERF_SAMPLE_DATA_SRC) && open.leader_config != kAuxCode) {
    return ENODATA;
  }
  return first_counter && !unit.is_small_core() ? EINVAL : 0;
}

bool FakeRules::is_spe(const perf_event_attr& attr) const {
  const Unit* unit = unit_of(attr.type);
  return unit != nullptr && unit->name.starts_with("arm_spe");
}

int FakeRules::check_spe(const FakeOpen& open) const {
  constexpr uint64_t kPhysicalAddressesOrCounter = 6;
  const perf_event_attr& attr = open.attr;
  const bool filters = attr.config >> 32 != 0 || attr.config1 != 0 || attr.config2 != 0;
  if (attr.exclude_idle || (filters && !machine_.spe_filters)) return EOPNOTSUPP;
  if (attr.freq) return EINVAL;
  return (attr.config & kPhysicalAddressesOrCounter) != 0 && machine_.paranoid > 1 ? EACCES : 0;
}

int FakeRules::check_ibs(const Unit& unit, const FakeOpen& open) const {
  const perf_event_attr& attr = open.attr;
  const bool filters = unit.has_swfilt && (attr.config2 & 1) != 0;
  const bool excludes_mode = attr.exclude_kernel || attr.exclude_user || attr.exclude_hv;
  const bool excludes_other = attr.exclude_guest || attr.exclude_host || attr.exclude_idle;
  const bool period_valid = attr.freq || machine_.version < 615 || attr.sample_period >= 0x90;
  const bool threshold_valid =
      !unit.has_ldlat || attr.config1 == 0 || (attr.config1 >= 128 && attr.config1 <= 2048);
  const bool valid = (open.pid == -1 || machine_.version >= 602) && (filters || !excludes_mode) &&
                     !excludes_other && period_valid && threshold_valid && !open.leader_config;
  return valid ? 0 : EINVAL;
}

std::optional<Sample> FakeRules::observe_ibs(const Unit& unit, const perf_event_attr& attr,
                                             Sample access) const {
  constexpr uint64_t kCountsOperations = 1 << 19;
  constexpr uint64_t kHops = uint64_t{7} << 43;
  constexpr uint64_t kRemoteAndLevelNumber = uint64_t{0x1f} << 33;
  access.flags |= kExactIp;
  if (DataSource(access.data_src).stores()) access.latency = 0;
  if (unit.has_ldlat && attr.config1 != 0 && access.latency <= attr.config1) return std::nullopt;
  if (!attr.freq) {
    access.period = std::max<uint64_t>(access.period / 16 * 16, 16);
  } else if ((attr.config & kCountsOperations) == 0) {
    access.period *= std::max<uint64_t>(access.latency, 1);  // The cycles that they took.
  }
  if (unit.is_zen3) {
    access.data_src = (access.data_src & ~DataSource::kSnoopBits) | PERF_MEM_S(SNOOP, NA);
  }
  // Another core's cache in the same node then has only the flag REM_CCE1.
  if (machine_.version == 601 && (access.data_src & kHops) == PERF_MEM_S(HOPS, 0)) {
    access.data_src &= ~(kHops | kRemoteAndLevelNumber);
  }
  return machine_.version < 601 ? without_data(access) : access;
}

std::optional<Sample> FakeRules::observe(const perf_event_attr& attr, Sample access) const {
  const Unit* unit = attr.type == PERF_TYPE_SOFTWARE ? nullptr : unit_of(attr.type);
  const bool excluded = (access.flags & kKernelMode) != 0 ? attr.exclude_kernel : attr.exclude_user;
  if (unit == nullptr || attr.sample_period == 0 || excluded) return std::nullopt;
  const DataSource source(access.data_src);
  if (!attr.freq) access.period = attr.sample_period;
  access.flags &= kKernelMode;
  if (machine_.silent_pmu || is_spe(attr)) return std::nullopt;
  if (unit->is_ibs()) return observe_ibs(*unit, attr, access);

  // The counter is raised to 128, and the sample has the period that the kernel had wanted.
  if (attr.freq && attr.precise_ip == 3 && unit->is_since_sapphire_rapids() &&
      access.period == 128) {
    access.period = 8;
  }
  if (measures_loads(attr.config)) {
    // Real CPUs deliver a few loads without a latency, whatever the threshold.
    const bool fast = access.latency != 0 && access.latency <= attr.config1;
    if (!source.loads() || fast) return std::nullopt;
  } else if (counts_stores(attr.config)) {
    if (!source.stores()) return std::nullopt;
    if (!unit->is_since_sapphire_rapids()) access.latency = 0;
  } else {
    access.latency = 0;
  }
  if (!unit->is_since_sapphire_rapids()) access.ins_latency = 0;
  // The operation comes from the kernel's table of events, which early Haswell kernels lacked.
  const bool listed =
      measures_loads(attr.config) || (counts_stores(attr.config) && unit->model != "haswell");
  if (!listed) access.data_src = source.with(Operation::kUnknown).bits();
  // Small cores' stores are decoded with the table for loads.
  if (attr.config == 0x06d0) access.data_src = source.with(Operation::kLoad).bits();
  if (attr.precise_ip >= 2) access.flags |= kExactIp;
  const bool is_basic = attr.precise_ip == 0 || machine_.guest != FakeMachine::Guest::kNo;
  return is_basic ? without_data(access) : access;
}

bool FakeRules::allows_large_pebs(const perf_event_attr& attr) const {
  constexpr uint64_t kInterrupting = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER |
                                     PERF_SAMPLE_READ | PERF_SAMPLE_RAW | PERF_SAMPLE_CGROUP |
                                     PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_AUX;
  return attr.precise_ip == 0 || (!attr.freq && (attr.watermark || attr.wakeup_events == 0) &&
                                  !asks_for(attr, kInterrupting) &&
                                  !(asks_for(attr, PERF_SAMPLE_TIME) && attr.use_clockid));
}

}  // namespace memprof::test

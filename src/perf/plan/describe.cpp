#include "perf/plan/describe.h"

#include <array>
#include <span>

#include <fmt/format.h>

#include "system/cpu_list.h"
#include "system/machine.h"

namespace memprof::perf {
namespace {

constexpr auto kSampleFieldNames = std::to_array<std::string_view>({"IP",
                                                                    "TID",
                                                                    "TIME",
                                                                    "ADDR",
                                                                    "READ",
                                                                    "CALLCHAIN",
                                                                    "ID",
                                                                    "CPU",
                                                                    "PERIOD",
                                                                    "STREAM_ID",
                                                                    "RAW",
                                                                    "BRANCH_STACK",
                                                                    "REGS_USER",
                                                                    "STACK_USER",
                                                                    "WEIGHT",
                                                                    "DATA_SRC",
                                                                    "IDENTIFIER",
                                                                    "TRANSACTION",
                                                                    "REGS_INTR",
                                                                    "PHYS_ADDR",
                                                                    "AUX",
                                                                    "CGROUP",
                                                                    "DATA_PAGE_SIZE",
                                                                    "CODE_PAGE_SIZE",
                                                                    "WEIGHT_STRUCT"});
constexpr auto kReadFieldNames = std::to_array<std::string_view>(
    {"TOTAL_TIME_ENABLED", "TOTAL_TIME_RUNNING", "ID", "GROUP", "LOST"});

std::string bit_names(uint64_t bits, std::span<const std::string_view> names) {
  std::vector<std::string_view> set;
  for (size_t i = 0; i < names.size(); ++i) {
    if ((bits >> i & 1) != 0) set.push_back(names[i]);
  }
  return fmt::format("{}", fmt::join(set, "|"));
}

std::string describe_attr(std::string_view title, const perf_event_attr& attr,
                          const std::vector<uint32_t>& cpus) {
  std::string text = fmt::format("{}\n", title);
  const auto line = [&](std::string_view name, const std::string& value) {
    text += fmt::format("  {:<26}{}\n", name, value);
  };
  const auto hex = [&](std::string_view name, uint64_t value) {
    if (value != 0) line(name, fmt::format("{:#x}", value));
  };
  const auto number = [&](std::string_view name, uint64_t value) {
    if (value != 0) line(name, std::to_string(value));
  };
  line("cpus", system::format_cpu_list(cpus));
  line("type", std::to_string(attr.type));
  line("config", fmt::format("{:#x}", attr.config));
  hex("config1", attr.config1);
  hex("config2", attr.config2);
  number(attr.freq != 0 ? "sample_freq" : "sample_period", attr.sample_period);
  line("sample_type", bit_names(attr.sample_type, kSampleFieldNames));
  line("read_format", bit_names(attr.read_format, kReadFieldNames));
  number("precise_ip", attr.precise_ip);
  number("inherit", attr.inherit);
  number("enable_on_exec", attr.enable_on_exec);
  number("exclude_user", attr.exclude_user);
  number("exclude_kernel", attr.exclude_kernel);
  number("exclude_hv", attr.exclude_hv);
  number("exclude_guest", attr.exclude_guest);
  number("exclude_callchain_kernel", attr.exclude_callchain_kernel);
  number("mmap2", attr.mmap2);
  number("mmap_data", attr.mmap_data);
  number("comm", attr.comm);
  number("task", attr.task);
  number("context_switch", attr.context_switch);
  if (attr.use_clockid != 0) line("clockid", "CLOCK_MONOTONIC");
  hex("sample_regs_user", attr.sample_regs_user);
  number("sample_stack_user", attr.sample_stack_user);
  number("sample_max_stack", attr.sample_max_stack);
  return text;
}

}  // namespace

std::string describe_plan(const Kernel& kernel, const Plan& plan, const Target& target) {
  std::string text;
  for (const Counter& counter : plan.counters) {
    const std::vector<uint32_t> cpus = counter_cpus(kernel, counter, target);
    std::string title = plan.events[counter.event].name;
    if (counter.leader_config) {
      text += describe_attr("group leader of " + title, leader_attr(counter), cpus);
    }
    if (counter.whole_cpus) title += ", on whole CPUs";
    if (counter.successor) title += fmt::format(", after {} samples", plan.handover_samples);
    text += describe_attr(title, counter.attr, cpus);
  }
  for (const Counter& counter : plan.spe_counters) {
    text += describe_attr(
        counter.attr.context_switch != 0 ? "context switches" : plan.events[counter.event].name,
        counter.attr, counter_cpus(kernel, counter, target));
  }
  return text + describe_attr("mappings and tasks", plan.tracker,
                              system::online_cpus(kernel.sysfs_root()));
}

}  // namespace memprof::perf

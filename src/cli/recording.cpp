#include "cli/recording.h"

#include "base/error.h"
#include "base/text.h"
#include "record/kept_output.h"
#include "system/cpu_list.h"

namespace memprof::cli {
namespace {

std::optional<Operation> parse_operations(const std::string& list) {
  bool loads = false;
  bool stores = false;
  for (const std::string_view word : split(list, ',')) {
    if (word != "load" && word != "store") {
      fail_usage("'{}' will not do; give load, store or load,store", word);
    }
    (word == "load" ? loads : stores) = true;
  }
  if (!loads && !stores) fail_usage("no operation is named; give load, store or load,store");
  if (loads && stores) return std::nullopt;
  return loads ? Operation::kLoad : Operation::kStore;
}

}  // namespace

void add_work_option(Arguments& arguments, record::Options& options) {
  arguments.value(
      "--work", "REGEX",
      "The program prints its amount of work, as in 'done ([0-9]+)'; costs are for each unit",
      [&options](const std::string& pattern) {
        record::check_work_pattern(pattern);
        options.work_pattern = pattern;
      });
}

void require_work(const record::Options& options, const Run& run) {
  if (!options.work_pattern.empty() && run.work == 0)
    fail(
        "the program's work is not known; make --work match a line that it prints, with the number "
        "in brackets");
}

void add_target_options(Arguments& arguments, record::Options& options) {
  const auto add_pids = [&options](const std::string& list) {
    for (const std::string_view pid : split(list, ',')) {
      options.pids.push_back(static_cast<pid_t>(parse_number(pid, 1, INT32_MAX)));
    }
  };
  arguments
      .value("-p,--pid", "PID,...",
             "Attach to running processes; a command then only sets how long", add_pids)
      .repeats = true;
  arguments.flag("--descendants", "With -p, also the processes that those have already started",
                 options.descendants);
  arguments
      .value("-G,--cgroup", "NAME,...", "Attach to the processes of these control groups",
             [&options](const std::string& list) {
               for (const std::string_view name : split(list, ','))
                 options.cgroups.emplace_back(name);
             })
      .repeats = true;
  arguments.flag("-a,--all-cpus", "Sample the whole system", options.all_cpus);
  arguments.value(
      "-C,--cpu", "CPUS", "Sample only on these CPUs, as in 0-3,8",
      [&options](const std::string& list) { options.cpus = system::parse_cpu_list(list); });
  arguments.flag("-g", "Keep the call path of each sample", options.request.callers);
  arguments.number("--stack-bytes", "With -g, copy this much of the stack to find each path",
                   options.request.stack_bytes, 64, 60'000);
}

void check_targets(const record::Options& options, std::string_view example) {
  if (options.command.empty() && options.pids.empty() && options.cgroups.empty() &&
      !options.all_cpus && options.cpus.empty()) {
    fail_usage("there is nothing to record; give a command, as in: {}", example);
  }
  if (!options.pids.empty() && options.all_cpus) fail_usage("-p and -a conflict; give one of them");
}

void add_sampling_options(Arguments& arguments, record::Options& options) {
  perf::Request& request = options.request;
  arguments
      .value("--source", "SOURCE", "How to sample; by default, the best way that works",
             [&request](const std::string& name) { request.source = parse_source(name); })
      .choices = {"pebs", "ibs", "spe", "timer", "signal", "faults"};
  arguments.value(
      "-t,--type", "load,store", "Sample only these operations",
      [&request](const std::string& list) { request.operation = parse_operations(list); });
  arguments.number("--ldlat", "Sample only loads slower than this many cycles (PEBS default: 30)",
                   request.latency_threshold, 0, UINT32_MAX);
  arguments.number("-c,--count", "Sample every Nth event", request.period, 1, INT64_MAX);
  arguments
      .number("-F,--freq", "Sample this many times a second", request.frequency_hz, 1, UINT32_MAX)
      .value_name = "HZ";
  arguments.list("-e,--event", "EVENT", "A hardware event, by libpfm4's name or as pmu/term=value/",
                 request.events);
  arguments.number("-m,--mmap-pages", "The size of each CPU's ring", request.ring_pages, 1, 1 << 20)
      .value_name = "PAGES";
  arguments.flag("--no-heap", "Do not watch allocations", [&options] { options.heap = false; });
  arguments.flag("--every-block", "Follow every heap block, however much that slows the program",
                 [&options] { options.every_block = true; });
  arguments.list("--alloc-wrapper", "REGEX",
                 "Blame the callers of these functions for their blocks", options.alloc_wrappers);
  arguments.flag("--probe", "Measure load latencies in software at a higher rate",
                 [&options] { options.probe = true; });
  arguments.flag("--no-probe", "Do not measure latencies in software",
                 [&options] { options.probe = false; });
  arguments.command(options.command);
}

}  // namespace memprof::cli

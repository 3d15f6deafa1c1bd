#pragma once

#include <optional>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "base/clock.h"
#include "perf/live/sampler.h"
#include "support/error_of.h"
#include "support/fake_kernel.h"
#include "support/observations.h"
#include "support/paths.h"

namespace memprof::test {

inline constexpr uint64_t kRamLoad = 0x11a50201042;
inline constexpr uint64_t kL1Store = 0x1e05080144;
inline constexpr uint64_t kNearCacheHitm = 0x83629808042;  ///< From another core of a Zen's node.

/// A Sampler on a fake machine, with a program that is held before its exec.
class Rig : public testing::Test {
 protected:
  static constexpr pid_t kPid = 500;

  void use_tree(const std::string& name) { machine.sysfs = shared_path("sysfs/" + name); }

  void open(const perf::Request& request = {}, const perf::Target& target = {{kPid}, {}, true}) {
    sampler.reset();
    kernel.emplace(machine);
    sampler.emplace(*kernel, request, target);
    kernel->happen(TaskEvent{TaskEvent::Kind::kExec, monotonic_ns(), kPid, kPid, 0, 0, "app"});
  }

  template <class Expected = Error>
  std::string refusal(const perf::Request& request,
                      const perf::Target& target = {{kPid}, {}, true}) {
    return error_of<Expected>([&] { open(request, target); });
  }

  static Sample access(uint64_t data_src, uint64_t latency = 200, uint64_t cpu = 0) {
    return {.time_ns = monotonic_ns(),
            .pid = kPid,
            .tid = kPid,
            .cpu = cpu,
            .ip = 0x401000,
            .addr = 0x600000,
            .period = 1000,
            .data_src = data_src,
            .latency = latency,
            .ins_latency = latency + 5};
  }

  /// Drains, and returns the new samples. `run` gets the events of the sampler's own source.
  std::vector<RawSample> drain() {
    std::vector<Observation> seen;
    sampler->drain(seen);
    sampler->describe_run(run);
    std::erase_if(run.events, [&](const Event& one) { return one.source != sampler->source(); });
    return samples_among(seen);
  }

  /// Each hardware event that is open, as "type/config/config1/precise[<leader]@cpu".
  std::vector<std::string> opened() const {
    std::vector<std::string> events;
    for (const auto& [attr, pid, cpu, leader] : kernel->open_events()) {
      if (attr.type == PERF_TYPE_SOFTWARE || attr.sample_period == 0) continue;
      events.push_back(fmt::format("{}/{:x}/{}/{}{}@{}", attr.type, attr.config, attr.config1,
                                   uint64_t{attr.precise_ip},
                                   leader ? fmt::format("<{:x}", *leader) : "", cpu));
    }
    return events;
  }

  TempDir folder;
  FakeMachine machine = {write_skylake_sysfs(folder)};
  std::optional<FakeKernel> kernel;
  std::optional<perf::Sampler> sampler;
  memprof::Run run;
};

inline constexpr auto kTrees = std::to_array<const char*>(
    {"nehalem", "sandybridge", "haswell", "skylake", "icelake", "sapphirerapids", "graniterapids",
     "alderlake", "meteorlake", "sierraforest", "zen3", "zen4", "zen5"});

}  // namespace memprof::test

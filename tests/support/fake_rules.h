#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/sample.h"

// What Linux and the PMUs accept and deliver. None of it uses the recorder's own idea of them.

namespace memprof::test {

struct FakeMachine {
  enum class Guest : uint8_t {
    kNo,
    kNoThreshold,  ///< The hypervisor hides the load latency register.
    kNoAddresses,  ///< It passes only PEBS' basic record.
  };

  std::string sysfs;
  int version = 612;  ///< Linux 6.12
  int paranoid = -1;  ///< The user is an ordinary one. Above 2 is as on Debian.
  int filtered = 0;   ///< The errno value with which a seccomp filter answers.
  uint64_t max_sample_rate = 100'000;
  uint64_t locked_bytes = 8 << 20;  ///< All that the user may lock, unless `paranoid` is -1.
  size_t max_descriptors = 1024;
  pid_t foreign_pid = 1;  ///< Another user's.
  Guest guest = Guest::kNo;
  size_t debug_registers = 4;  ///< Of each thread.
  bool silent_pmu = false;     ///< It accepts events, and never interrupts.
  bool spe_filters = true;
  int spe_ticks_ahead = 0;        ///< Of the counter that programs read.
  uint32_t outer_tid_offset = 0;  ///< What the outermost pid namespace adds to a thread's number.
};

/// The arguments of a perf_event_open.
struct FakeOpen {
  perf_event_attr attr = {};
  pid_t pid = 0;
  int cpu = 0;
  std::optional<uint64_t> leader_config;
};

class FakeRules {
 public:
  explicit FakeRules(const FakeMachine& machine);

  /// The errno value, or 0.
  int check(const FakeOpen& open, const FakeOpen* leader) const;
  /// The sample that the event takes of an instruction, if it counts those of that kind. The
  /// access's period is the number of such instructions that it stands for.
  std::optional<Sample> observe(const perf_event_attr& attr, Sample access) const;
  bool is_spe(const perf_event_attr& attr) const;
  bool allows_large_pebs(const perf_event_attr& attr) const;

 private:
  struct Unit {
    std::string name;
    std::string model;
    uint32_t type = 0;
    uint32_t max_precise = 0;
    std::string cpus;
    bool needs_aux = false;
    bool has_swfilt = false;
    bool has_ldlat = false;
    bool is_zen3 = false;

    bool is_ibs() const { return name == "ibs_op"; }
    bool is_small_core() const;
    bool is_since_sapphire_rapids() const;
  };

  const Unit* unit_of(uint32_t type) const;
  int check_attr(const perf_event_attr& attr) const;
  int check_permission(const FakeOpen& open) const;
  int check_intel(const Unit& unit, const FakeOpen& open) const;
  int check_spe(const FakeOpen& open) const;
  int check_ibs(const Unit& unit, const FakeOpen& open) const;
  std::optional<Sample> observe_ibs(const Unit& unit, const perf_event_attr& attr,
                                    Sample access) const;

  FakeMachine machine_;
  std::vector<Unit> units_;
};

}  // namespace memprof::test

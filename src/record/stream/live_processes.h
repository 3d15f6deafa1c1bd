#pragma once

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "base/hash.h"
#include "formats/memprof/file.h"
#include "naming/binaries.h"
#include "naming/namer.h"
#include "spaces/memory_map.h"

namespace memprof::record {

/// The profiled processes as of the observation that the recorder has reached.
class LiveProcesses {
 public:
  void apply(TaskEvent task);
  void apply(Mapping mapping);

  /// What is mapped at an address, in the process or the kernel. Valid until the next change.
  const spaces::Region* find(uint32_t pid, uint64_t address) const;
  /// The same, but where nothing is known it asks /proc: the kernel does not report mremap.
  const spaces::Region* discover(uint32_t pid, uint64_t address, uint64_t time_ns);
  std::optional<naming::ModuleAddress> in_module(uint32_t pid, uint64_t address) const;

  /// The program that the process runs.
  std::optional<naming::ModuleId> executable_of(uint32_t pid) const;
  naming::Binaries& binaries() { return binaries_; }

  /// Writes the tasks and mappings that are new since the last call.
  void write_changes(formats::MemprofWriter& writer);

 private:
  struct Process {
    HashSet<uint32_t> threads;
    std::optional<naming::ModuleId> executable;
    uint64_t next_discovery_ns = 0;
  };

  struct RecentRegion {
    const spaces::Region* region = nullptr;
    uint32_t pid = 0;
    uint32_t version = 0;
  };

  /// Makes the recent regions stale.
  void note_change();

  naming::Binaries binaries_ = naming::Binaries::live();
  spaces::ProcessTable table_;
  HashMap<uint32_t, Process> processes_;
  mutable std::array<RecentRegion, 1024> recent_;
  uint32_t version_ = 1;
  std::vector<TaskEvent> new_tasks_;
  std::vector<Mapping> new_mappings_;
};

}  // namespace memprof::record

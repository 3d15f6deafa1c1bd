#pragma once

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "base/hash.h"
#include "model/recording.h"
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
  /// /proc shows the present, which is later than `time_ns`. A file there may have been mapped in
  /// between, so it counts only from the moment at which it was seen.
  const spaces::Region* discover(uint32_t pid, uint64_t address, uint64_t time_ns);
  std::optional<naming::ModuleAddress> in_module(uint32_t pid, uint64_t address) const;

  /// Whether no file has been mapped, unmapped or overmapped in the process after that moment.
  bool has_same_files_since(uint32_t pid, uint64_t time_ns) const;

  /// The program that the process runs.
  std::optional<naming::ModuleId> executable_of(uint32_t pid) const;
  naming::Binaries& binaries() { return binaries_; }

  /// Moves the tasks and mappings that are new since the last call to `news`.
  void take_changes(Metadata& news);

 private:
  struct Process {
    HashSet<uint32_t> threads;
    std::optional<naming::ModuleId> executable;
    uint64_t files_changed_ns = 0;
    uint64_t next_discovery_ns = 0;
    std::optional<Mapping> sighting;  ///< A file in /proc, at a time that is still to be reached.
  };

  struct RecentRegion {
    const spaces::Region* region = nullptr;
    uint32_t pid = 0;
    uint32_t version = 0;
  };

  void look_in_proc(uint32_t pid, uint64_t address, uint64_t time_ns);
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

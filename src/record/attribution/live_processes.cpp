#include "record/attribution/live_processes.h"

#include <algorithm>

#include "base/clock.h"
#include "system/processes.h"

namespace memprof::record {

void LiveProcesses::note_change() {
  if (++version_ != 0) return;
  recent_ = {};
  version_ = 1;
}

void LiveProcesses::apply(TaskEvent task) {
  note_change();
  table_.apply(task);
  if (task.kind == TaskEvent::Kind::kExec) {
    processes_[task.pid] = {};
  } else if (task.kind == TaskEvent::Kind::kFork && task.pid != task.parent_pid) {
    const auto executable = executable_of(task.parent_pid);
    processes_[task.pid] = {.executable = executable};
  }
  HashSet<uint32_t>& threads = processes_[task.pid].threads;
  if (task.kind != TaskEvent::Kind::kExit) {
    threads.insert(task.tid);
  } else if (threads.erase(task.tid) != 0 && threads.empty()) {
    table_.forget(task.pid);
    processes_.erase(task.pid);
  }
  new_tasks_.push_back(std::move(task));
}

void LiveProcesses::apply(Mapping mapping) {
  spaces::KnownMapping file = {.mapping = mapping};
  if (spaces::shows_module(mapping)) {
    file.module = binaries_.add(mapping);
    if (const binary::ElfFile* elf = binaries_.elf(file.module)) {
      file.segments = elf->segments();
      // An exec maps the program first, and it comes first in /proc too.
      Process& process = processes_[mapping.pid];
      if (!process.executable) process.executable = file.module;
    }
  }
  if (file.module != spaces::kNoModule || in_module(mapping.pid, mapping.start) ||
      in_module(mapping.pid, mapping.end - 1)) {
    uint64_t& changed_ns = processes_[mapping.pid].files_changed_ns;
    changed_ns = std::max(changed_ns, mapping.time_ns);
  }
  note_change();
  table_.map(file);
  new_mappings_.push_back(std::move(mapping));
}

const spaces::Region* LiveProcesses::find(uint32_t pid, uint64_t address) const {
  if (spaces::is_kernel_address(address)) pid = kKernelPid;
  RecentRegion& recent = recent_[mix((address >> 18) + (uint64_t{pid} << 48)) % recent_.size()];
  if (recent.version == version_ && recent.pid == pid && recent.region->contains(address)) {
    return recent.region;
  }
  const spaces::Region* region = table_.find(pid, address);
  if (region != nullptr) recent = {region, pid, version_};
  return region;
}

const spaces::Region* LiveProcesses::discover(uint32_t pid, uint64_t address, uint64_t time_ns) {
  if (const spaces::Region* known = find(pid, address)) return known;
  constexpr uint64_t kLowestMappable = 1 << 16;
  if (address < kLowestMappable || spaces::is_kernel_address(address)) return nullptr;
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return nullptr;
  if (std::optional<Mapping>& sighting = process.value().sighting; !sighting) {
    look_in_proc(pid, address, time_ns);
  } else if (sighting->time_ns <= time_ns) {
    Mapping seen = *std::exchange(sighting, std::nullopt);
    if (has_same_files_since(pid, seen.time_ns)) apply(std::move(seen));
  }
  return find(pid, address);
}

void LiveProcesses::look_in_proc(uint32_t pid, uint64_t address, uint64_t time_ns) {
  Process& process = processes_[pid];
  const uint64_t began_ns = monotonic_ns();
  if (began_ns < process.next_discovery_ns) return;
  std::vector<Mapping> mappings = system::read_mappings(static_cast<pid_t>(pid), time_ns);
  const auto found = std::ranges::find_if(mappings, [&](const Mapping& mapping) {
    return mapping.start <= address && address < mapping.end;
  });
  if (found != mappings.end() && !spaces::shows_module(*found)) return apply(std::move(*found));
  // Reading the maps holds a lock that the program needs, so other looks get 2% of the time.
  const uint64_t ended_ns = monotonic_ns();
  process.next_discovery_ns = ended_ns + 50 * (ended_ns - began_ns);
  if (found == mappings.end()) return;
  found->time_ns = began_ns;
  process.sighting = std::move(*found);
}

bool LiveProcesses::has_same_files_since(uint32_t pid, uint64_t time_ns) const {
  const auto found = processes_.find(pid);
  return found != processes_.end() && found->second.files_changed_ns <= time_ns;
}

std::optional<naming::ModuleAddress> LiveProcesses::in_module(uint32_t pid,
                                                              uint64_t address) const {
  const spaces::Region* region = find(pid, address);
  if (region == nullptr || region->module == spaces::kNoModule) return std::nullopt;
  return naming::ModuleAddress{region->module, address - region->bias};
}

std::optional<naming::ModuleId> LiveProcesses::executable_of(uint32_t pid) const {
  const auto found = processes_.find(pid);
  return found != processes_.end() ? found->second.executable : std::nullopt;
}

void LiveProcesses::take_changes(Metadata& news) {
  news.tasks = std::exchange(new_tasks_, {});
  news.mappings = std::exchange(new_mappings_, {});
}

}  // namespace memprof::record

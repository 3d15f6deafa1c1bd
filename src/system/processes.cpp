#include "system/processes.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/file.h"
#include "base/text.h"
#include "model/maps_line.h"
#include "system/settings.h"

namespace memprof::system {
namespace {

std::vector<pid_t> numbered_entries(const std::string& folder) {
  std::vector<pid_t> ids;
  for (const std::string& name : list_folder(folder)) {
    if (const auto id = parse_unsigned(name)) ids.push_back(static_cast<pid_t>(*id));
  }
  std::sort(ids.begin(), ids.end());
  return ids;
}

}  // namespace

std::vector<pid_t> list_processes() {
  return numbered_entries("/proc");
}

std::vector<pid_t> list_threads(pid_t pid) {
  return numbered_entries(fmt::format("/proc/{}/task", pid));
}

std::vector<TaskEvent> read_thread_names(pid_t pid, uint64_t time_ns) {
  std::vector<TaskEvent> tasks;
  for (const pid_t tid : list_threads(pid)) {
    auto name = read_file(fmt::format("/proc/{}/task/{}/comm", pid, tid));
    if (!name || name->empty()) continue;
    name->pop_back();  // The newline.
    tasks.push_back({.kind = TaskEvent::Kind::kRename,
                     .time_ns = time_ns,
                     .pid = static_cast<uint32_t>(pid),
                     .tid = static_cast<uint32_t>(tid),
                     .name = *name});
  }
  return tasks;
}

std::vector<Mapping> read_mappings(pid_t pid, uint64_t time_ns) {
  std::string maps = read_setting(fmt::format("/proc/{}/maps", pid));
  if (maps.empty()) {
    // Once the main thread has exited, only the others show the address space.
    const std::vector<pid_t> threads = list_threads(pid);
    if (threads.size() > 1) maps = read_setting(fmt::format("/proc/{}/maps", threads.back()));
  }
  return parse_mappings(maps, pid, time_ns);
}

std::vector<Mapping> parse_mappings(std::string_view maps, pid_t pid, uint64_t time_ns) {
  std::vector<Mapping> mappings;
  for (const std::string_view text : split(maps, '\n')) {
    const auto line = parse_maps_line(text);
    if (!line || line->start == 0) continue;
    Mapping& mapping = mappings.emplace_back();
    mapping.time_ns = time_ns;
    mapping.pid = pid;
    mapping.start = line->start;
    mapping.end = line->end;
    mapping.file_offset = line->file_offset;
    mapping.protection = line->protection;
    mapping.shared = line->shared;
    mapping.file.path = line->path;
    mapping.file.device = line->device;
    mapping.file.inode = line->inode;
  }
  return mappings;
}

}  // namespace memprof::system

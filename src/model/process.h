#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace memprof {

/// What a mapping shows: a file, or one of the kernel's names such as `//anon` and `[heap]`.
struct FileIdentity {
  std::string path;
  std::string build_id;  ///< Raw bytes; empty if unknown.
  uint64_t device = 0;   ///< major << 32 | minor
  uint64_t inode = 0;

  auto operator<=>(const FileIdentity&) const = default;
};

/// From `time_ns` on, [start, end) of a process shows `file`, whatever was there before.
/// An empty path means that the range was unmapped. What was there from the start has time 0.
struct Mapping {
  uint64_t time_ns = 0;
  uint32_t pid = 0;  ///< kKernelPid for the kernel and its modules.
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t file_offset = 0;
  uint32_t protection = 0;  ///< PROT_*
  bool shared = false;      ///< MAP_SHARED
  FileIdentity file;

  bool operator==(const Mapping&) const = default;
};

/// A mapping as it was at one moment of the run.
struct HugeRange {
  uint32_t pid = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t huge_bytes = 0;  ///< The part of `resident_bytes` that is on huge pages, of either kind.
  uint64_t resident_bytes = 0;

  bool operator==(const HugeRange&) const = default;
};

/// A step in the life of a thread.
struct TaskEvent {
  enum class Kind : uint8_t {
    kFork = 0,    ///< A new thread, or with pid != parent_pid a copy of the parent process.
    kExec = 1,    ///< The process loses its mappings and takes `name`.
    kRename = 2,  ///< The thread takes `name`. Also introduces a thread that was already running.
    kExit = 3,
  };

  Kind kind = Kind::kFork;
  uint64_t time_ns = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint32_t parent_pid = 0;
  uint32_t parent_tid = 0;
  std::string name;

  bool operator==(const TaskEvent&) const = default;
};

/// Whether that is the library which `record` preloads.
inline bool is_agent_library(std::string_view path) {
  return path.substr(path.rfind('/') + 1).starts_with("libmemprof-agent");
}

}  // namespace memprof

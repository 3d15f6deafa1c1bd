#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstddef>
#include <memory>
#include <span>

namespace memprof::binary {

/// A private mapping of a whole file. It needs no descriptor and outlives the file's name. If the
/// file is truncated, what was lost reads as zeros instead of raising SIGBUS.
class MappedFile {
 public:
  /// Null if the file is empty or cannot be mapped.
  static std::unique_ptr<MappedFile> map(int fd);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<char> bytes() const { return bytes_; }

 private:
  MappedFile(std::span<char> bytes, size_t slot) : bytes_(bytes), slot_(slot) {}

  std::span<char> bytes_;
  size_t slot_;
};

/// Has SIGBUS's handler call `on_sent` when the signal comes from a process and not from a fault;
/// null ends that. Returns the action that SIGBUS had before it got this handler.
struct sigaction divert_sent_bus_signals(void (*on_sent)(pid_t sender));

}  // namespace memprof::binary

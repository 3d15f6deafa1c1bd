#pragma once

#include <cstdint>

namespace memprof::gate {

/// A fixed piece of memory-bound work: random loads from 256 MiB of memprof's own. A runner's
/// neighbours slow it as they slow a program's cache misses, and no change to the program can.
class MemoryReference {
 public:
  /// Throws if the memory cannot be had.
  MemoryReference();
  MemoryReference(const MemoryReference&) = delete;
  MemoryReference& operator=(const MemoryReference&) = delete;
  ~MemoryReference();

  /// The CPU time of a load just now, with many in flight. It takes about 30 ms.
  double load_ns();

 private:
  uint64_t* words_;
  uint64_t random_ = 1;
};

}  // namespace memprof::gate

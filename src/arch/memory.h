#pragma once

#include <cstddef>
#include <cstdint>

namespace memprof::arch {

/// The memory of the program that is interpreted. Nothing is ever written to it.
class Memory {
 public:
  /// Copies code that lies within one page. False if the page is to be left alone.
  virtual bool fetch(uint64_t address, void* out, size_t size) = 0;
  /// Copies up to 64 bytes for the load at `ip`. False if they are to be left alone.
  virtual bool load(uint64_t ip, uint64_t address, void* out, size_t size) = 0;
  /// The program would bring this line into the cache, by a store or a prefetch.
  virtual void touch(uint64_t address) = 0;

 protected:
  ~Memory() = default;
};

}  // namespace memprof::arch

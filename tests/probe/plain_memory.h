#pragma once

#include <cstring>

#include "arch/memory.h"

namespace memprof::test {

/// This process's own memory, for an interpreter. Only addresses near 0 are refused.
class PlainMemory final : public arch::Memory {
 public:
  bool fetch(uint64_t address, void* out, size_t size) override {
    return load(0, address, out, size);
  }
  bool load(uint64_t, uint64_t address, void* out, size_t size) override {
    if (address < 4096) return false;
    std::memcpy(out, reinterpret_cast<const void*>(address), size);
    return true;
  }
  void touch(uint64_t) override {}
};

}  // namespace memprof::test

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/process.h"

namespace memprof::spaces {

inline constexpr uint32_t kNoModule = UINT32_MAX;

/// A stretch of an address space that has one meaning. A mapping is one region, or two when it
/// begins with a file's .bss.
struct Region {
  enum class Kind : uint8_t {
    kUnmapped,
    kFile,  ///< Also what the kernel names itself, such as [vdso], and JIT code.
    kBss,
    kAnonymous,
    kHeap,
    kStack,
    kKernel,  ///< The kernel's image, or one of its modules.
  };

  uint64_t start = 0;
  uint64_t end = 0;
  /// An address minus the bias is the module's own address.
  uint64_t bias = 0;
  uint32_t module = kNoModule;
  /// The caller's number for the mapping that names the region: for .bss, that of its file.
  uint32_t mapping = 0;
  uint32_t protection = 0;
  Kind kind = Kind::kUnmapped;

  bool contains(uint64_t address) const { return address - start < end - start; }
};

Region::Kind classify(const Mapping& mapping);

/// Whether the mapping may have symbols: it is a file, the kernel or JIT code.
bool shows_module(const Mapping& mapping);

/// What `dso` and `dso_daddr` call a mapping: perf's name for it.
std::string mapping_name(const Mapping& mapping);
/// Nothing unless it is shared memory, for which the kernel makes up a file.
std::optional<std::string> shared_memory_name(const Mapping& mapping);

/// The kernel adds " (deleted)" to the path of a file that has been unlinked.
std::string without_deleted_mark(const std::string& path);

/// Whether the address is in the kernel's half of a 64-bit address space.
constexpr bool is_kernel_address(uint64_t address) {
  return address >> 63 != 0;
}

}  // namespace memprof::spaces

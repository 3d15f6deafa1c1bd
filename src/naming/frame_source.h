#pragma once

#include <map>
#include <vector>

#include "base/hash.h"
#include "binary/debug_info.h"
#include "naming/namer.h"

namespace memprof::naming {

/// Says what code is at an address: from symbols, and from DWARF for the modules that are worth it.
class FrameSource {
 public:
  explicit FrameSource(Binaries& binaries) : binaries_(binaries) {}

  Binaries& binaries() const { return binaries_; }

  void allow_debug_info(ModuleId module);
  /// Null unless the module has some, and it is allowed.
  binary::DebugInfo* debug_info(ModuleId module) const;
  /// From now on, units of about this size in all may be read; those read before stay in use.
  void grant_bytes(uint64_t bytes) { limit_bytes_ = bytes_read() + bytes; }
  /// Grants that much, and spends it on the units of this code, several at a time and in this
  /// order.
  void read_ahead(std::span<const ModuleAddress> code, uint64_t bytes);

  /// Inlined calls, innermost first. Without DWARF, one frame that has the symbol's name, if any.
  std::vector<Frame> frames_at(ModuleAddress code) const;

 private:
  uint64_t bytes_read() const;

  Binaries& binaries_;
  uint64_t limit_bytes_ = 0;
  std::map<ModuleId, binary::DebugInfo*> debug_infos_;
};

}  // namespace memprof::naming

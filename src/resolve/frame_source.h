#pragma once

#include <map>
#include <vector>

#include "base/hash.h"
#include "binary/debug_info.h"
#include "resolve/namer.h"

namespace memprof::resolve {

/// Says what code is at an address: from symbols, and from DWARF for the modules that are worth it.
class FrameSource {
 public:
  explicit FrameSource(Binaries& binaries) : binaries_(binaries) {}

  Binaries& binaries() const { return binaries_; }

  void allow_debug_info(ModuleId module);
  /// Null unless the module has some, and it is allowed.
  binary::DebugInfo* debug_info(ModuleId module) const;
  /// The size of the DWARF units that have been read in all modules.
  uint64_t bytes_read() const;

  /// Inlined calls, innermost first. Without DWARF, one frame that has the symbol's name, if any.
  std::vector<Frame> frames_at(ModuleAddress code) const;

 private:
  Binaries& binaries_;
  std::map<ModuleId, binary::DebugInfo*> debug_infos_;
};

}  // namespace memprof::resolve

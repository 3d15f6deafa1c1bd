#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "binary/address_range.h"
#include "model/names.h"

namespace memprof::binary {

class DwarfIndex;

/// What a binary's DWARF says. It reads only the units that it is asked about.
class DebugInfo {
 public:
  explicit DebugInfo(std::unique_ptr<DwarfIndex> index);
  ~DebugInfo();

  /// The inlined calls at `address`, innermost first, ending with the function itself. Empty if
  /// no unit covers it. Assembly has lines, but may have no function name.
  std::vector<Frame> frames_at(uint64_t address);
  /// The size of the units that have been read.
  uint64_t bytes_read() const;

 private:
  std::unique_ptr<DwarfIndex> index_;
};

}  // namespace memprof::binary

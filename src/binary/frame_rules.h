#pragma once

#include <elfutils/libdw.h>

#include <functional>
#include <optional>

#include "binary/dwarf_file.h"
#include "binary/elf_image.h"
#include "binary/frame_rule.h"

namespace memprof::binary {

/// The call frame information of a binary: .eh_frame, and .debug_frame for what that leaves out.
class FrameRules {
 public:
  /// `debug_file` gives the image that has the binary's DWARF, and is called only if it is needed.
  FrameRules(const ElfImage& binary, std::function<const ElfImage&()> debug_file);
  FrameRules(const FrameRules&) = delete;
  FrameRules& operator=(const FrameRules&) = delete;
  ~FrameRules();

  std::optional<FrameRule> at(uint64_t address);

 private:
  Dwarf_CFI* exception_frames_;
  std::function<const ElfImage&()> debug_file_;
  bool has_link_register_;
  std::optional<std::unique_ptr<DwarfFile>> dwarf_;
};

}  // namespace memprof::binary

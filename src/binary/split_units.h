#pragma once

// -gsplit-dwarf leaves only a skeleton of each unit in the binary. The rest is in a .dwo file, or
// in a .dwp package of them (DWARF 5, sections 3.1.2 and 7.3).
//
// libdw joins the two only if the .dwo file is at the path that the skeleton states. So memprof
// finds the unit itself, puts it in a file in memory, and gives libdw a copy of the skeleton that
// states the path of that.

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "base/hash.h"
#include "binary/debug_files.h"
#include "binary/die.h"
#include "binary/dwarf_file.h"

namespace memprof::binary {

struct SplitUnit {
  std::unique_ptr<DwarfFile> file;
  Die root;  ///< None if the unit was not found.
};

/// The .dwo file that a unit names. Empty unless the unit is a skeleton.
std::string_view split_file_name(const Die& unit);

class SplitUnits {
 public:
  /// `main` has the skeletons, and must outlive this.
  SplitUnits(const DwarfFile& main, FilePlace binary) : main_(main), binary_(std::move(binary)) {}

  /// Several threads may call it at once.
  SplitUnit open(const Die& skeleton);

 private:
  void open_package();
  DebugSections cut_from_package(uint64_t id) const;
  SplitUnit join(const Die& skeleton, uint64_t id, const DebugSections& split) const;

  const DwarfFile& main_;
  FilePlace binary_;
  std::once_flag package_opened_;
  std::unique_ptr<ElfImage> package_image_;
  DebugSections package_;
  HashMap<uint64_t, uint32_t> package_rows_;  ///< By the unit's id, from 1.
};

}  // namespace memprof::binary

#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "binary/elf_image.h"

namespace memprof::binary {

/// Debug sections by their plain names, such as ".debug_info". It points into its image.
class DebugSections {
 public:
  enum class Use : uint8_t { kNaming, kUnwinding };

  DebugSections() = default;
  /// Those of that use, inflated from zlib or zstd. One that is damaged is left out, and all are if
  /// they would take 4 GiB.
  explicit DebugSections(const ElfImage& image, Use use = Use::kNaming);
  DebugSections(DebugSections&&) = default;
  DebugSections& operator=(DebugSections&&) = default;

  /// Whether the image has .debug_info, compressed or not.
  static bool are_in(const ElfImage& image);
  /// How much the constructor would inflate.
  static uint64_t inflated_bytes(const ElfImage& image);

  /// Empty if there is none.
  std::string_view operator[](std::string_view name) const;
  void borrow(std::string name, std::string_view bytes);
  void keep(std::string name, std::string bytes);

  /// Gives back the memory of those that lie in their file's mapping. They stay readable.
  void release_pages() const;

  /// An ELF file in memory that has a copy of them.
  Fd write() const;

 private:
  friend class DwarfFile;

  /// An ELF file that is being written to `fd`, and points at the sections and at `names`.
  Elf* assemble(int fd, std::string& names) const;

  uint16_t machine_ = EM_NONE;
  std::map<std::string, std::string_view, std::less<>> by_name_;
  std::deque<std::string> kept_;
  std::vector<std::string_view> mapped_;
};

/// libdw's view of some sections. It is never given a real file, so it neither inflates sections
/// nor looks for other files on its own.
class DwarfFile {
 public:
  /// Null if they hold no DWARF.
  static std::unique_ptr<DwarfFile> open(DebugSections sections);
  DwarfFile(const DwarfFile&) = delete;
  DwarfFile& operator=(const DwarfFile&) = delete;
  ~DwarfFile();

  Dwarf* dwarf() const { return dwarf_; }
  const DebugSections& sections() const { return sections_; }

 private:
  explicit DwarfFile(DebugSections sections) : sections_(std::move(sections)) {}

  DebugSections sections_;
  std::string section_names_;
  Elf* elf_ = nullptr;
  Dwarf* dwarf_ = nullptr;
};

}  // namespace memprof::binary

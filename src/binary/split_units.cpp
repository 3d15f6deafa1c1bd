#include "binary/split_units.h"

#include <array>

#include <fmt/core.h>

#include "base/cursor.h"

namespace memprof::binary {
namespace {

/// A package's .debug_cu_index, in DWARF 5's form or in GNU's before it.
struct PackageIndex {
  explicit PackageIndex(std::string_view section) {
    Cursor bytes(section);
    is_standard = bytes.read<uint32_t>() != 2;
    columns = bytes.read<uint32_t>();
    const uint64_t units = bytes.read<uint32_t>();
    const auto slots = bytes.read<uint32_t>();
    ids = bytes.take(slots, 8);
    rows = bytes.take(slots, 4);
    kinds = bytes.take(columns, 4);
    offsets = bytes.take(units * columns, 4);
    sizes = bytes.take(units * columns, 4);
  }

  static uint32_t word(std::string_view table, uint64_t index) {
    Cursor words(table);
    words.take(index, 4);
    return words.read<uint32_t>();
  }

  /// Empty for one that memprof does not read.
  std::string_view section_of(uint32_t column) const {
    constexpr auto kNames = std::to_array<std::string_view>(
        {"", ".debug_info.dwo", "", ".debug_abbrev.dwo", "", ".debug_loclists.dwo",
         ".debug_str_offsets.dwo", "", ".debug_rnglists.dwo"});
    const uint32_t kind = word(kinds, column);
    if (!is_standard && (kind == 5 || kind == 8)) return kind == 5 ? ".debug_loc.dwo" : "";
    return kind < kNames.size() ? kNames[kind] : "";
  }

  bool is_standard = false;
  uint32_t columns = 0;
  std::string_view ids;
  std::string_view rows;
  std::string_view kinds;
  std::string_view offsets;
  std::string_view sizes;
};

/// A package has one table of strings for all units, which is too large to copy for each.
void take_own_strings(std::string_view all, size_t header_bytes, DebugSections& unit) {
  constexpr size_t kMostStringBytes = 1 << 14;
  Cursor old_offsets(unit[".debug_str_offsets.dwo"]);
  std::string offsets(old_offsets.take(header_bytes));
  std::string strings;
  while (!old_offsets.empty()) {
    const std::string_view rest =
        all.substr(std::min<size_t>(old_offsets.read<uint32_t>(), all.size()), kMostStringBytes);
    if (strings.size() > all.size() * 2) fail("the unit repeats its strings");
    append_bytes(offsets, static_cast<uint32_t>(strings.size()));
    strings.append(rest.substr(0, rest.find('\0'))).push_back('\0');
  }
  unit.keep(".debug_str_offsets.dwo", std::move(offsets));
  unit.keep(".debug_str.dwo", std::move(strings));
}

/// Writes a unit of DWARF 4 that is one entry. libdw joins it with a split unit of either version.
class SkeletonWriter {
 public:
  void add_path(const std::string& path) {
    declare(DW_AT_GNU_dwo_name, DW_FORM_string);
    values_.append(path).push_back('\0');
  }

  void add(unsigned attribute, unsigned form, std::optional<uint64_t> value) {
    if (!value) return;
    declare(attribute, form);
    append_bytes(values_, *value);
  }

  void write_to(DebugSections& sections) const {
    const std::string start = {1, DW_TAG_compile_unit, DW_CHILDREN_no};
    sections.keep(".debug_abbrev", start + attributes_ + std::string(3, '\0'));
    std::string unit;
    append_bytes(unit, static_cast<uint32_t>(8 + values_.size()));
    append_bytes(unit, uint16_t{4});
    append_bytes(unit, uint32_t{0});
    unit += {8, 1};  // The size of an address, and the entry's abbreviation.
    sections.keep(".debug_info", unit + values_);
  }

 private:
  void declare(unsigned attribute, unsigned form) {
    for (; attribute >= 0x80; attribute >>= 7) attributes_ += static_cast<char>(attribute | 0x80);
    attributes_ += {static_cast<char>(attribute), static_cast<char>(form)};
  }

  std::string attributes_;
  std::string values_;
};

}  // namespace

std::string_view split_file_name(const Die& unit) {
  return unit.text(unit.has_own(DW_AT_dwo_name) ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
}

void SplitUnits::open_package() {
  package_image_ = find_package(binary_).image;
  if (!package_image_) return;
  package_ = DebugSections(*package_image_);
  try {
    const PackageIndex index(package_[".debug_cu_index"]);
    for (Cursor ids(index.ids), rows(index.rows); !ids.empty();) {
      const auto id = ids.read<uint64_t>();
      if (const auto row = rows.read<uint32_t>()) package_rows_[id] = row;
    }
  } catch (const Error&) {
    package_rows_.clear();
  }
}

DebugSections SplitUnits::cut_from_package(uint64_t id) const {
  const auto row = package_rows_.find(id);
  if (row == package_rows_.end()) return {};
  try {
    const PackageIndex index(package_[".debug_cu_index"]);
    DebugSections unit;
    for (uint32_t column = 0; column < index.columns; ++column) {
      const std::string_view name = index.section_of(column);
      if (name.empty()) continue;
      const uint64_t cell = uint64_t{row->second - 1} * index.columns + column;
      Cursor section(package_[name]);
      section.take(PackageIndex::word(index.offsets, cell));
      unit.borrow(std::string(name), section.take(PackageIndex::word(index.sizes, cell)));
    }
    take_own_strings(package_[".debug_str.dwo"], index.is_standard ? 8 : 0, unit);
    return unit;
  } catch (const Error&) {
    return {};
  }
}

SplitUnit SplitUnits::join(const Die& skeleton, uint64_t id, const DebugSections& split) const {
  if (split[".debug_info.dwo"].empty()) return {};
  const Fd copy = split.write();
  Dwarf_Addr base = 0;
  dwarf_lowpc(skeleton.raw(), &base);
  SkeletonWriter writer;
  writer.add_path(fmt::format("/proc/self/fd/{}", copy.get()));
  writer.add(DW_AT_GNU_dwo_id, DW_FORM_data8, id);
  writer.add(DW_AT_low_pc, DW_FORM_addr, base);
  writer.add(
      DW_AT_GNU_addr_base, DW_FORM_data8,
      skeleton.number(skeleton.has_own(DW_AT_addr_base) ? DW_AT_addr_base : DW_AT_GNU_addr_base));
  writer.add(DW_AT_GNU_ranges_base, DW_FORM_data8, skeleton.number(DW_AT_GNU_ranges_base));
  DebugSections sections;
  writer.write_to(sections);
  for (const char* name : {".debug_addr", ".debug_ranges", ".debug_rnglists"})
    sections.borrow(name, main_.sections()[name]);

  SplitUnit unit{DwarfFile::open(std::move(sections))};
  Dwarf_CU* first = nullptr;
  Dwarf_Die root = {};
  if (!unit.file ||
      dwarf_get_units(unit.file->dwarf(), nullptr, &first, nullptr, nullptr, nullptr, &root) != 0) {
    return {};
  }
  unit.root = Die(root);
  return unit;
}

SplitUnit SplitUnits::open(const Die& skeleton) {
  uint64_t id = 0;
  uint8_t address_bytes = 0;
  dwarf_cu_info(skeleton.raw()->cu, nullptr, nullptr, nullptr, nullptr, &id, &address_bytes,
                nullptr);
  if (address_bytes != 8) return {};
  std::call_once(package_opened_, [this] { open_package(); });
  SplitUnit unit = join(skeleton, id, cut_from_package(id));
  if (unit.root) return unit;
  find_split_file(binary_, skeleton.text(DW_AT_comp_dir), split_file_name(skeleton),
                  [&](const ElfImage& image) {
                    unit = join(skeleton, id, DebugSections(image));
                    return static_cast<bool>(unit.root);
                  });
  return unit;
}

}  // namespace memprof::binary

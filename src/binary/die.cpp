#include "binary/die.h"

#include <array>
#include <filesystem>

#include "base/file.h"

namespace memprof::binary {

bool Die::is_record() const {
  const int kind = tag();
  return kind == DW_TAG_structure_type || kind == DW_TAG_class_type || kind == DW_TAG_union_type;
}

std::optional<Dwarf_Attribute> Die::attribute(unsigned name) const {
  Dwarf_Attribute found;
  if (!*this || dwarf_attr_integrate(&die_, name, &found) == nullptr) return std::nullopt;
  return found;
}

std::optional<uint64_t> Die::number(unsigned name) const {
  auto found = attribute(name);
  Dwarf_Word value = 0;
  if (!found || dwarf_formudata(&*found, &value) != 0) return std::nullopt;
  return value;
}

std::string_view Die::text(unsigned name) const {
  auto found = attribute(name);
  const char* value = found ? dwarf_formstring(&*found) : nullptr;
  return value != nullptr ? value : "";
}

Die Die::reference(unsigned name) const {
  auto found = attribute(name);
  Dwarf_Die target;
  return found && dwarf_formref_die(&*found, &target) != nullptr ? Die(target) : Die();
}

Die Die::unit() const {
  Dwarf_Die root;
  return *this && dwarf_diecu(&die_, &root, nullptr, nullptr) != nullptr ? Die(root) : Die();
}

Die Die::split_unit() const {
  const std::filesystem::path name =
      text(has_own(DW_AT_dwo_name) ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
  if (name.empty()) return *this;
  // libdw opens whatever is there, be it a FIFO.
  const std::filesystem::path path = text(DW_AT_comp_dir) / name;
  if (path.is_relative() || !open_regular_file(path)) return *this;
  Dwarf_Die split = {};
  dwarf_cu_info(die_.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
  return Die(split) ? Die(split) : *this;
}

uint64_t Die::unit_bytes() const {
  const Dwarf_Off start = dwarf_dieoffset(&die_) - dwarf_cuoffset(&die_);
  Dwarf_Off next = 0;
  const int failed =
      dwarf_nextcu(dwarf_cu_getdwarf(die_.cu), start, &next, nullptr, nullptr, nullptr, nullptr);
  // The offset of a DWARF 4 type unit is in another section.
  return failed == 0 && tag() != DW_TAG_type_unit ? next - start : 0;
}

Die Die::declaration() const {
  Die die = *this;
  for (int depth = 0; depth < kMaxDieDepth; ++depth) {
    constexpr std::array<unsigned, 3> kLinks = {DW_AT_abstract_origin, DW_AT_specification,
                                                DW_AT_signature};
    const auto* link =
        std::ranges::find_if(kLinks, [&](unsigned name) { return die.has_own(name); });
    if (link == kLinks.end()) break;
    die = die.reference(*link);
  }
  return die;
}

std::vector<Die> Die::children() const {
  std::vector<Die> children;
  Dwarf_Die child;
  if (!*this || dwarf_child(&die_, &child) != 0) return children;
  do {
    children.emplace_back(child);
  } while (dwarf_siblingof(&child, &child) == 0 && Die(child).key() > children.back().key());
  return children;
}

std::vector<AddressRange> Die::ranges() const {
  std::vector<AddressRange> ranges = stated_ranges();
  std::erase_if(ranges,
                [](AddressRange one) { return is_tombstone(one.start) || one.start >= one.end; });
  return ranges;
}

std::vector<AddressRange> Die::stated_ranges() const {
  std::vector<AddressRange> ranges;
  if (!has_own(DW_AT_low_pc) && !has_own(DW_AT_ranges)) return ranges;
  Dwarf_Addr base = 0;
  AddressRange range;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(&die_, at, &base, &range.start, &range.end)) > 0;)
    ranges.push_back(range);
  return ranges;
}

}  // namespace memprof::binary

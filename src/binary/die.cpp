#include "binary/die.h"

#include <array>

namespace memprof::binary {
namespace {

Die target_of(Dwarf_Attribute& reference) {
  Dwarf_Die target;
  if (reference.form != DW_FORM_ref_sup4)
    return dwarf_formref_die(&reference, &target) != nullptr ? Die(target) : Die();
  // libdw 0.188 looks for these in the file that has the reference.
  Dwarf_Attribute as_number = {DW_AT_const_value, DW_FORM_data4, reference.valp, reference.cu};
  Dwarf_Word offset = 0;
  Dwarf* shared = dwarf_getalt(dwarf_cu_getdwarf(reference.cu));
  const bool is_found =
      dwarf_formudata(&as_number, &offset) == 0 && dwarf_offdie(shared, offset, &target) != nullptr;
  return is_found ? Die(target) : Die();
}

/// Go writes expressions in the form that DWARF 4 gave up, and libdw refuses them. A short one has
/// the same bytes in the new form.
Dwarf_Attribute with_modern_form(Dwarf_Attribute attribute) {
  const bool is_place = attribute.code == DW_AT_location || attribute.code == DW_AT_frame_base;
  Dwarf_Block block;
  if (is_place && attribute.form == DW_FORM_block1 && dwarf_formblock(&attribute, &block) == 0 &&
      block.length < 0x80) {
    attribute.form = DW_FORM_exprloc;
  }
  return attribute;
}

}  // namespace

bool Die::is_record() const {
  const int kind = tag();
  return kind == DW_TAG_structure_type || kind == DW_TAG_class_type || kind == DW_TAG_union_type;
}

std::optional<Dwarf_Attribute> Die::attribute(unsigned name) const {
  constexpr int kMostLinks = 16;
  Die die = *this;
  Dwarf_Attribute found;
  for (int links = 0; die && links < kMostLinks; ++links) {
    if (dwarf_attr(&die.die_, name, &found) != nullptr) return with_modern_form(found);
    if (dwarf_attr(&die.die_, DW_AT_abstract_origin, &found) == nullptr &&
        dwarf_attr(&die.die_, DW_AT_specification, &found) == nullptr) {
      break;
    }
    die = target_of(found);
  }
  return std::nullopt;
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
  return found ? target_of(*found) : Die();
}

Die Die::unit() const {
  Dwarf_Die root;
  return *this && dwarf_diecu(&die_, &root, nullptr, nullptr) != nullptr ? Die(root) : Die();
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

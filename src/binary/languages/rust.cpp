#include "binary/languages/rust.h"

// libiberty's header would otherwise declare basename differently from the C library's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <algorithm>
#include <csetjmp>

#include <fmt/core.h>

namespace memprof::binary::rust {
namespace {

constexpr std::string_view kTagName = "(tag)";

/// v0 symbols refer back to their own parts, so a short one can stand for a name of any length.
struct DemangledText {
  static constexpr size_t kMostBytes = 1 << 14;

  std::string text;
  std::jmp_buf give_up;

  static void append(const char* piece, size_t size, void* opaque) {
    auto& self = *static_cast<DemangledText*>(opaque);
    if (self.text.size() > kMostBytes) std::longjmp(self.give_up, 1);
    self.text.append(piece, size);
  }

  bool read(const char* symbol) {
    if (setjmp(give_up) != 0) return true;
    return rust_demangle_callback(symbol, 0, append, this) != 0;
  }
};

std::vector<Die> children_with_tag(const Die& parent, int tag) {
  std::vector<Die> children = parent.children();
  std::erase_if(children, [tag](const Die& child) { return child.tag() != tag; });
  return children;
}

AddressRange bytes_of(const Die& member) {
  const uint64_t start = member.number(DW_AT_data_member_location).value_or(0);
  Dwarf_Word size = 0;
  if (const Die type = member.type()) dwarf_aggregate_size(type.raw(), &size);
  return {start, start + size};
}

}  // namespace

std::optional<std::string> demangle(std::string_view symbol) {
  if (!symbol.starts_with("_R") && !symbol.starts_with("_ZN")) return std::nullopt;
  DemangledText name;
  if (!name.read(std::string(symbol).c_str())) return std::nullopt;
  return std::move(name.text);
}

std::optional<EnumLayout> enum_layout(const Die& record) {
  const std::vector<Die> parts = children_with_tag(record, DW_TAG_variant_part);
  if (parts.empty()) return std::nullopt;
  // An Option goes by the name of what holds it, as a pointer that may be null does.
  const bool is_option = record.name().starts_with("Option<");
  EnumLayout layout;
  for (const Die& variant : children_with_tag(parts.front(), DW_TAG_variant)) {
    for (const Die& holder : children_with_tag(variant, DW_TAG_member)) {
      const std::vector<Die> fields = children_with_tag(holder.type(), DW_TAG_member);
      layout.overlaps |= !fields.empty() && !layout.fields.empty();
      for (const Die& field : fields) {
        const std::string_view name = field.name().substr(field.name().starts_with("__") ? 2 : 0);
        layout.fields.emplace_back(field,
                                   is_option ? "" : fmt::format("{}::{}", holder.name(), name));
      }
    }
  }
  // The discriminant may be kept in values that a field cannot have, such as a null pointer.
  const Die tag = parts.front().reference(DW_AT_discr);
  const auto holds_tag = [start = bytes_of(tag).start](const auto& field) {
    return bytes_of(field.first).contains(start);
  };
  if (tag && std::ranges::none_of(layout.fields, holds_tag))
    layout.fields.emplace_back(tag, is_option ? "" : kTagName);
  return layout;
}

std::string_view outside_enums(std::string_view members) {
  const size_t mark = std::min(members.find("::"), members.find(kTagName));
  if (mark == std::string_view::npos) return members;
  const size_t dot = members.rfind('.', mark);
  members = members.substr(0, dot == std::string_view::npos ? 0 : dot);
  if (members.ends_with("[]")) members.remove_suffix(2);
  return members;
}

Contents contents_of(std::string_view qualified_name) {
  if (qualified_name.starts_with("alloc::raw_vec::RawVec<")) return Contents::kElements;
  // A Bucket points just past its entry.
  const bool is_table = qualified_name.starts_with("hashbrown::raw::RawTable<") ||
                        qualified_name.starts_with("hashbrown::raw::Bucket<") ||
                        qualified_name.starts_with("hashbrown::raw::inner::RawTable<") ||
                        qualified_name.starts_with("hashbrown::raw::inner::Bucket<");
  return is_table ? Contents::kTable : Contents::kAsDeclared;
}

bool leads_to_contents(std::string_view member) {
  return member == "inner" || member == "table" || member == "ctrl" || member == "ptr" ||
         member == "pointer" || member == "__0";
}

TablePart table_part(int64_t offset, uint64_t stride, uint64_t entry_bytes) {
  constexpr uint64_t kGroupBytes = 16;  // Control bytes are read so many at a time.
  if (entry_bytes == 0) return TablePart::kControl;
  const bool steps_by_entries = stride % entry_bytes == 0;
  if (stride == 0) return offset < 0 ? TablePart::kEntry : TablePart::kControl;
  if (offset < 0) return steps_by_entries ? TablePart::kEntry : TablePart::kUnknown;
  const bool steps_by_controls = stride == 1 || stride == kGroupBytes;
  if (steps_by_entries == steps_by_controls) return TablePart::kUnknown;
  return steps_by_entries ? TablePart::kEntry : TablePart::kControl;
}

}  // namespace memprof::binary::rust

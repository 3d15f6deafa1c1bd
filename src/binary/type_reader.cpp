#include "binary/type_reader.h"

#include <bit>

#include <fmt/core.h>

#include "binary/demangle.h"
#include "binary/languages/fortran.h"
#include "binary/languages/rust.h"
#include "model/limits.h"

namespace memprof::binary {
namespace {

constexpr uint64_t kMaxTypeBytes = uint64_t{1} << 48;

bool is_qualifier(int tag) {
  return tag == DW_TAG_const_type || tag == DW_TAG_volatile_type || tag == DW_TAG_restrict_type ||
         tag == DW_TAG_atomic_type;
}

bool is_pointer(int tag) {
  return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
         tag == DW_TAG_rvalue_reference_type;
}

/// GCC's "long unsigned int" is Clang's, and everyone's, "unsigned long".
std::string usual_spelling(std::string name) {
  using Change = std::array<std::string_view, 2>;
  for (const auto& [from, to] :
       std::initializer_list<Change>{{"long long unsigned int", "unsigned long long"},
                                     {"long unsigned int", "unsigned long"},
                                     {"short unsigned int", "unsigned short"},
                                     {"long int", "long"},
                                     {"short int", "short"}}) {
    replace_every(name, from, to);
  }
  return name;
}

uint32_t natural_alignment(uint64_t size) {
  return static_cast<uint32_t>(std::clamp<uint64_t>(size & -size, 1, 64));
}

uint32_t stated_alignment(const Die& die) {
  const uint64_t alignment = die.number(DW_AT_alignment).value_or(0);
  return std::has_single_bit(alignment) && alignment < 1 << 30 ? static_cast<uint32_t>(alignment)
                                                               : 0;
}

/// 0 if it is not a constant. Without a lower bound, the language's own applies: 1 in Fortran.
uint64_t element_count(const Die& subrange) {
  if (const auto count = subrange.number(DW_AT_count)) return *count;
  Dwarf_Sword usual = 0;
  dwarf_default_lower_bound(dwarf_srclang(subrange.unit().raw()), &usual);
  const auto first = subrange.has_own(DW_AT_lower_bound) ? subrange.number(DW_AT_lower_bound)
                                                         : static_cast<uint64_t>(usual);
  const auto last = subrange.number(DW_AT_upper_bound);
  return first && last ? *last + 1 - *first : 0;
}

/// Nothing for a virtual base, whose place differs from object to object.
std::optional<uint64_t> byte_offset(const Die& member) {
  auto location = member.attribute(DW_AT_data_member_location);
  if (!location) return 0;
  if (const auto offset = member.number(DW_AT_data_member_location)) return offset;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_getlocation(&*location, &operations, &count) != 0 || count != 1) return std::nullopt;
  return operations->atom == DW_OP_plus_uconst ? std::optional(operations->number) : std::nullopt;
}

/// The largest alignment that the members ask for and that their offsets bear out.
uint32_t derived_alignment(const Names& names, const Type& record) {
  uint32_t alignment = 1;
  for (const Member& member : record.members) {
    const uint32_t wanted = std::max({member.alignment, names.type(member.type)->alignment, 1U});
    // A base need not be aligned for its virtual bases, which lie elsewhere.
    if (member.offset % wanted != 0 && !member.is_base) return 1;
    alignment = std::max(alignment, wanted);
  }
  return record.size % alignment == 0 ? alignment : 1;
}

bool holds_no_data(const Type* type) {
  return type->kind == Type::Kind::kStruct && type->members.empty() && type->size == 1;
}

Die first_type_argument(const Die& record) {
  const std::vector<Die> children = record.children();
  const auto found = std::ranges::find(children, DW_TAG_template_type_parameter, &Die::tag);
  return found != children.end() ? found->type() : Die();
}

/// libstdc++'s containers keep an element in raw bytes, whose template argument is its real type.
Die stored_type(const Die& record) {
  const bool is_buffer = record.name().starts_with("__aligned_membuf<") ||
                         record.name().starts_with("__aligned_buffer<");
  return is_buffer ? first_type_argument(record) : Die();
}

}  // namespace

TypeId TypeReader::add(Type type) {
  names_.types.push_back(std::move(type));
  return static_cast<TypeId>(names_.types.size());
}

TypeId TypeReader::pointer_to(const Die& type) {
  TypeId& id = pointers_by_die_[type.key()];
  if (id != 0) return id;
  id = add({Type::Kind::kPointer, spell(type, 0) + "*", sizeof(void*), alignof(void*)});
  pointees_[id] = {type};
  return id;
}

TypeId TypeReader::pointee(TypeId pointer) {
  const auto found = pointees_.find(pointer);
  if (found == pointees_.end()) return 0;
  const Pointee target = found->second;
  if (!target.is_table) return read(target.type);
  const TypeId entry = read(target.type);
  if (entry == 0) return 0;
  const auto [slot, is_new] = controls_.try_emplace(entry);
  if (is_new) {
    slot.value() = add({Type::Kind::kScalar, "control byte for " + names_.type(entry)->name, 1, 1});
    entries_[slot->second] = entry;
  }
  return slot->second;
}

TypeId TypeReader::entries_below(TypeId control) const {
  const auto found = entries_.find(control);
  return found != entries_.end() ? found->second : 0;
}

TypeId TypeReader::retargeted(TypeId id, const Pointee& target, int depth) {
  Type type = *names_.type(id);
  if (type.kind == Type::Kind::kPointer) {
    if (!target.is_table) type.name = spell(target.type, depth) + "*";
    const TypeId pointer = add(std::move(type));
    pointees_[pointer] = target;
    return pointer;
  }
  return depth < kMaxDieDepth && retarget_member(type, target, depth + 1) ? add(std::move(type))
                                                                          : 0;
}

bool TypeReader::retarget_member(Type& record, const Pointee& target, int depth) {
  // Only one way down is tried, so that a malformed type cannot multiply the work.
  const auto holder = std::ranges::find_if(
      record.members, [](const Member& member) { return rust::leads_to_contents(member.name); });
  const TypeId id = holder != record.members.end() ? retargeted(holder->type, target, depth) : 0;
  if (id != 0) holder->type = id;
  return id != 0;
}

TypeId TypeReader::read(const Die& type, const std::string& alias, int depth) {
  if (!type || depth > kMaxDieDepth) return 0;
  // The 0 that is entered here ends any cycle.
  if (const auto [slot, is_new] = by_die_.try_emplace(type.key(), 0); !is_new) return slot->second;
  const TypeId id = read_new(type, alias, depth + 1);
  return by_die_[type.key()] = id;
}

TypeId TypeReader::read_new(const Die& type, const std::string& alias, int depth) {
  const int tag = type.tag();
  if (type.has_own(DW_AT_signature)) return read(type.reference(DW_AT_signature), alias, depth);
  if (is_qualifier(tag)) return read(type.type(), alias, depth);
  if (tag == DW_TAG_typedef) return read_typedef(type, depth);
  if (tag == DW_TAG_array_type) return read_array(type, alias, depth);
  if (type.is_record()) return read_record(type, alias, depth);
  if (tag == DW_TAG_subroutine_type) return 0;

  return read_scalar(type, alias, depth);
}

TypeId TypeReader::read_scalar(const Die& type, const std::string& alias, int depth) {
  const int tag = type.tag();
  uint8_t address_bytes = 0;
  Dwarf_Die unit;
  dwarf_diecu(type.raw(), &unit, &address_bytes, nullptr);
  const bool is_method =
      tag == DW_TAG_ptr_to_member_type && type.type().tag() == DW_TAG_subroutine_type;
  const uint64_t size = type.number(DW_AT_byte_size).value_or(address_bytes * (is_method ? 2 : 1));
  if (size > kMaxTypeBytes) return 0;
  const bool is_pair = is_method || type.name().starts_with("complex");
  std::string name = tag == DW_TAG_enumeration_type ? record_name(type, alias) : spell(type, depth);
  const TypeId id = add({is_pointer(tag) ? Type::Kind::kPointer : Type::Kind::kScalar,
                         std::move(name), size, natural_alignment(is_pair ? size / 2 : size)});
  if (is_pointer(tag)) pointees_[id] = {type.type()};
  return id;
}

// A struct has one name however it is reached. A scalar keeps a plain alias such as uint64_t,
// but not a library's `value_type`.
TypeId TypeReader::read_typedef(const Die& type, int depth) {
  const std::string name = index_.qualified_name(type);
  const TypeId id = read(type.type(), name, depth);
  const Type* target = names_.type(id);
  if (target == nullptr || target->kind != Type::Kind::kScalar || name != type.name() ||
      name.starts_with("__") || name == target->name) {
    return id;
  }
  Type renamed = *target;
  renamed.name = name;
  return add(std::move(renamed));
}

TypeId TypeReader::read_array(const Die& type, const std::string& alias, int depth) {
  TypeId id = read(type.type(), alias, depth);
  if (id == 0) return 0;
  if (type.has_own(DW_AT_data_location)) {
    std::string name = fmt::format("descriptor of {}[]", names_.type(id)->name);
    const auto size = fortran::descriptor_bytes(type);
    if (!size) return add({Type::Kind::kScalar, std::move(name)});
    const TypeId descriptor = add({Type::Kind::kPointer, std::move(name), *size, 8});
    pointees_[descriptor] = {type.type()};
    return descriptor;
  }
  std::vector<Die> dimensions = type.children();
  if (dimensions.size() > 1 && fortran::is_column_major(type)) std::ranges::reverse(dimensions);
  for (auto dimension = dimensions.rbegin(); dimension != dimensions.rend(); ++dimension) {
    if (dimension->tag() != DW_TAG_subrange_type) continue;
    if (dimension - dimensions.rbegin() > kMaxDieDepth) return 0;
    const Type& element = *names_.type(id);
    uint64_t count = element_count(*dimension);
    if (count > kMaxTypeBytes / std::max<uint64_t>(element.size, 1)) count = 0;
    std::string name = element.name;
    const size_t last_word_end = name.find_last_not_of("[]0123456789");
    name.insert(std::min(name.find('[', last_word_end), name.size()),
                count != 0 ? fmt::format("[{}]", count) : "[]");
    const uint64_t size = count * element.size;
    const bool is_vector = type.has_own(DW_AT_GNU_vector);
    id = add({Type::Kind::kArray, std::move(name), size,
              is_vector ? natural_alignment(size) : element.alignment, id});
  }
  return id;
}

std::string TypeReader::record_name(const Die& type, const std::string& alias) {
  return type.name().empty() && !alias.empty() ? alias
                                               : usual_spelling(index_.qualified_name(type));
}

TypeId TypeReader::read_record(const Die& type, const std::string& alias, int depth) {
  if (type.has_own(DW_AT_declaration)) {
    if (const TypeId defined = read(catalog_.definition(type), alias, depth)) return defined;
  }
  if (const TypeId stored = read(stored_type(type), {}, depth)) return stored;
  Type record{.kind = type.tag() == DW_TAG_union_type ? Type::Kind::kUnion : Type::Kind::kStruct,
              .name = record_name(type, alias),
              .size = std::min(type.number(DW_AT_byte_size).value_or(0), kMaxTypeBytes)};
  if (type.has_own(DW_AT_declaration)) return add(std::move(record));
  std::vector<DirectBase> bases;
  for (const Die& child : type.children()) {
    if (const TypeId base = child.tag() == DW_TAG_inheritance ? read(child.type(), {}, depth) : 0)
      bases.push_back({base, !byte_offset(child)});
    if (auto member = read_member(child, depth); member && member->offset <= record.size) {
      record.members.push_back(std::move(*member));
    }
    if (std::max(record.members.size(), bases.size()) == kMaxMembers) break;
  }
  if (dwarf_srclang(type.unit().raw()) == DW_LANG_Rust) apply_rust_rules(type, record, depth);
  std::ranges::stable_sort(record.members, {}, &Member::offset);
  // A class that holds only empty ones is empty too, and may share its byte with real data.
  const auto is_empty = [&](const Member& member) {
    return holds_no_data(names_.type(member.type));
  };
  if (record.size == 1 && std::ranges::all_of(record.members, is_empty)) record.members.clear();
  size_opaque_members(record);
  record.alignment = std::max(stated_alignment(type), derived_alignment(names_, record));
  return add_class(std::move(record), bases);
}

void TypeReader::apply_rust_rules(const Die& type, Type& record, int depth) {
  if (const auto layout = rust::enum_layout(type)) {
    if (layout->overlaps) record.kind = Type::Kind::kUnion;
    for (const auto& [field, name] : layout->fields) {
      auto member = read_member(field, depth);
      if (!member || member->offset > record.size || record.members.size() == kMaxMembers) continue;
      member->name = name;
      record.members.push_back(std::move(*member));
    }
  }
  const rust::Contents contents = rust::contents_of(record.name);
  if (const Die element =
          contents != rust::Contents::kAsDeclared ? first_type_argument(type) : Die())
    retarget_member(record, {element, contents == rust::Contents::kTable}, depth);
}

TypeId TypeReader::add_class(Type record, std::span<const DirectBase> bases) {
  ClassShape shape = shapes_.describe(record, bases);
  std::vector<Member> placed;
  if (!shape.virtual_bases.empty()) {
    // A class that shares a virtual base's vtable pointer has no member for it.
    if (std::ranges::none_of(record.members, [](const Member& one) { return one.offset == 0; })) {
      const TypeId pointer =
          add({Type::Kind::kPointer, "function**", sizeof(void*), alignof(void*)});
      record.members.insert(record.members.begin(), {"_vptr", pointer});
    }
    placed = shapes_.place_virtual_bases(record, shape);
  }
  // More than padding can explain is left over: it belongs to virtual bases that have no place.
  const uint64_t rest = record.size - std::min(record.size, shape.own_bytes);
  if (placed.empty() && (!shape.virtual_bases.empty() || shape.is_partly_unknown) &&
      rest >= std::max({shape.own_alignment, record.alignment, uint32_t{alignof(void*)}})) {
    const TypeId unplaced = add({Type::Kind::kStruct, "(virtual bases)", rest, 1});
    placed.push_back({.type = unplaced, .offset = shape.own_bytes, .is_base = true});
  }
  if (!placed.empty() && record.members.size() + placed.size() <= kMaxMembers) {
    record.members.insert(record.members.end(), placed.begin(), placed.end());
    record.alignment = std::max(record.alignment, derived_alignment(names_, record));
  }
  const TypeId id = add(std::move(record));
  shapes_.add(id, std::move(shape));
  return id;
}

std::optional<Member> TypeReader::read_member(const Die& die, int depth) {
  const bool is_base = die.tag() == DW_TAG_inheritance;
  if ((!is_base && die.tag() != DW_TAG_member) || die.has_own(DW_AT_declaration)) {
    return std::nullopt;
  }
  const auto offset = byte_offset(die);
  Member member{.name = std::string(die.name()),
                .type = offset ? read(die.type(), {}, depth) : 0,
                .offset = offset.value_or(0),
                .bit_size = static_cast<uint32_t>(die.number(DW_AT_bit_size).value_or(0)),
                .is_base = is_base,
                .alignment = stated_alignment(die)};
  if (member.type == 0) return std::nullopt;
  if (member.name.starts_with("_vptr")) member.name = "_vptr";  // GCC and Clang end it differently.
  if (member.bit_size == 0) return member;

  const uint64_t unit_bytes = std::max<uint64_t>(names_.type(member.type)->size, 1);
  uint64_t first_bit = member.offset * 8 + die.number(DW_AT_data_bit_offset).value_or(0);
  if (const auto from_top = die.number(DW_AT_bit_offset)) {  // Before DWARF 5.
    first_bit += die.number(DW_AT_byte_size).value_or(unit_bytes) * 8 - *from_top - member.bit_size;
  }
  member.offset = first_bit / 8 / unit_bytes * unit_bytes;
  member.bit_offset = static_cast<uint32_t>(first_bit - member.offset * 8);
  return member;
}

// Clang only declares a class whose code is in a library, such as std::string. As a member it is
// given the room up to the next one, and the strictest alignment that its place allows.
void TypeReader::size_opaque_members(Type& record) {
  for (size_t index = 0; index < record.members.size(); ++index) {
    Member& member = record.members[index];
    const Type& declared = *names_.type(member.type);
    if (declared.alignment != 0 || declared.kind == Type::Kind::kArray) continue;
    const auto next = std::ranges::find_if(
        record.members.begin() + static_cast<ptrdiff_t>(index) + 1, record.members.end(),
        [&](const Member& later) { return !holds_no_data(names_.type(later.type)); });
    const bool is_last = next == record.members.end() || record.kind == Type::Kind::kUnion;
    Type sized = declared;
    sized.size = (is_last ? record.size : next->offset) - member.offset;
    sized.alignment = natural_alignment(sized.size | member.offset | 8);
    member.type = add(std::move(sized));
  }
}

std::string TypeReader::spell(const Die& type, int depth) {
  const int tag = type.tag();
  if (!type || depth > kMaxDieDepth) return "void";
  if (tag == DW_TAG_subroutine_type) return "function";
  if (tag == DW_TAG_string_type) return "character";
  if (tag == DW_TAG_ptr_to_member_type) return "member pointer";
  if (tag == DW_TAG_array_type) return spell(type.type(), depth + 1) + "[]";
  if (is_pointer(tag)) return spell(type.type(), depth + 1) + "*";
  if (is_qualifier(tag)) return spell(type.type(), depth + 1);
  if (tag == DW_TAG_base_type) return usual_spelling(std::string(type.name()));
  const std::string& name = index_.qualified_name(type);
  const bool is_library_alias =
      tag == DW_TAG_typedef && (name != type.name() || name.starts_with("__"));
  return is_library_alias ? spell(type.type(), depth + 1) : usual_spelling(name);
}

}  // namespace memprof::binary

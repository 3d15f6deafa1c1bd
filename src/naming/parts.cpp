#include "naming/parts.h"

#include <algorithm>
#include <array>

#include "naming/containers.h"
#include "naming/typing/type_path.h"

namespace memprof::naming {
namespace {

/// By the names of libraries' members, each with a space on both sides.
constexpr auto kMemberRoles = std::to_array<std::pair<Role, std::string_view>>({
    {Role::kLinks,
     " _M_nxt _M_next _M_prev _M_left _M_right _M_parent _M_color __next_ __prev_ __left_ __right_ "
     "__parent_ __is_black_ edges parent parent_idx next prev overflow "},
    {Role::kHashes, " _M_hash_code __hash_ tophash "},
    {Role::kKeys, " keys "},
    {Role::kValues, " vals values _M_storage _M_data __value_ element "},
    {Role::kCharacters, " _M_local_buf "},
    {Role::kCounts,
     " _M_use_count _M_weak_count __shared_owners_ __shared_weak_owners_ strong weak "},
});

/// By a part of the name of a library's type.
constexpr auto kTypeWords = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"malloc_", "the allocator's records"},
    {"tcache_", "the allocator's records"},
    {"_Hash_node", "hash table nodes"},
    {"__hash_node", "hash table nodes"},
    {"bucket", "buckets"},
    {"bmap", "buckets"},
    {"_Rb_tree_node", "tree nodes"},
    {"__tree_node", "tree nodes"},
    {"__tree_end_node", "tree nodes"},
    {"LeafNode", "tree nodes"},
    {"InternalNode", "tree nodes"},
    {"List_node", "list nodes"},
    {"list_node", "list nodes"},
    {"linked_list::Node", "list nodes"},
    {"_Sp_counted", "shared objects"},
    {"__shared_ptr_", "shared objects"},
    {"__shared_count", "shared objects"},
    {"__shared_weak_count", "shared objects"},
    {"RcInner", "shared objects"},
    {"RcBox", "shared objects"},
    {"ArcInner", "shared objects"},
    {"basic_string_view", "string_view"},
    {"basic_string", "string"},
    {"_Hashtable", "hash table"},
    {"__hash_table", "hash table"},
    {"RawTable", "hash table"},
    {"_Rb_tree", "tree"},
    {"__tree", "tree"},
    {"_Vector_", "vector"},
    {"RawVec", "Vec"},
    {"_Deque_", "deque"},
    {"__atomic", "atomic"},
    {"_Tuple_impl", "tuple"},
    {"_Head_base", "tuple"},
    {"__shared_ptr", "shared_ptr"},
});

bool has_word(std::string_view text, std::string_view word) {
  return text.find(word) != std::string_view::npos;
}

bool is_librarys(const Type& type) {
  return is_library_name(type.name);
}

bool is_own_struct(const TypeLevel& level) {
  return has_members(level.type) && !level.type->name.empty() && !is_librarys(*level.type) &&
         !has_word(level.type->name, "(anonymous struct") &&
         !has_word(level.type->name, "(anonymous union");
}

bool is_string(const Type& type) {
  const std::string name = plain_type_name(type);
  return is_librarys(type) && (name == "string" || name == "String");
}

Role role_of_member(const TypeLevel& level, bool is_in_node) {
  if (level.member == nullptr || level.member->name.empty()) return Role::kNone;
  const std::string& name = level.member->name;
  if (is_in_node && (name == "first" || name == "__0")) return Role::kKeys;
  if (is_in_node && (name == "second" || name == "__1")) return Role::kValues;
  const auto* found = std::ranges::find_if(
      kMemberRoles, [&](const auto& entry) { return has_word(entry.second, ' ' + name + ' '); });
  return found != kMemberRoles.end() ? found->first : Role::kNone;
}

/// For a way that starts in a library's type. Empty if nothing tells more than that type does.
std::string words_within(std::span<const TypeLevel> levels) {
  const std::string& outermost = levels.front().type->name;
  bool is_in_node = outermost.starts_with('(') || has_word(outermost, "pair<const ") ||
                    has_word(outermost, " const, ");
  std::string words;
  for (const TypeLevel& level : levels) {
    if (is_string(*level.type)) {
      // Short strings keep their characters in themselves.
      const bool has_characters = levels.back().is_shared || levels.back().type->size == 1;
      const std::string inner(has_characters && !has_word(level.type->name, "__1::")
                                  ? role_words(Role::kCharacters)
                                  : "string header");
      return words.empty() ? inner : words + " (" + inner + ")";
    }
    const Role role = role_of_member(level, is_in_node);
    if (role == Role::kNone) continue;
    words = role_words(role);
    const bool holds_entry = role == Role::kValues && (level.member->name == "_M_storage" ||
                                                       level.member->name == "__value_");
    is_in_node =
        holds_entry && (has_word(outermost, "pair<") || has_word(outermost, "value_type<"));
    if (role != Role::kKeys && role != Role::kValues) break;
  }
  return words;
}

Role role_by_function(std::string_view function) {
  const std::string name = without_template_arguments(function);
  if (!is_library_name(function)) return Role::kNone;
  if (has_word(name, "basic_string") || has_word(name, "char_traits") ||
      has_word(name, "_Hash_bytes") || has_word(function, "alloc::string::") ||
      has_word(function, "alloc::str::") || has_word(function, "core::str::") ||
      has_word(function, "alloc::fmt::format")) {
    return Role::kCharacters;
  }
  return has_word(function, "hashbrown::control") || has_word(function, "hashbrown::raw::sse2") ||
                 has_word(function, "ctrl")
             ? Role::kBuckets
             : Role::kNone;
}

/// The innermost role, among the frames inside the program's own code.
Role role_by_frames(std::span<const Frame> frames, bool& has_ended) {
  for (const Frame& frame : frames) {
    if (const Role role = role_by_function(frame.function); role != Role::kNone) return role;
    has_ended = frame.line != 0 && !is_library_name(frame.function) &&
                !frame.function.starts_with("operator new") && !frame.file.starts_with("/rustc/");
    if (has_ended) break;
  }
  return Role::kNone;
}

}  // namespace

std::string_view role_words(Role role) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"", "buckets", "node links", "stored hashes", "keys",
                                       "values", "string characters", "reference counts"});
  return kWords.at(static_cast<size_t>(role));
}

Role role_by_code(const Names& names, TypedOffset place, const CodePoint* instruction,
                  const Site* site) {
  const Type* type = names.type(place.type);
  if (type != nullptr && type->size != 1 && !has_word(type->name, "__m128") &&
      !has_word(type->name, "Tag"))
    return Role::kNone;
  bool has_ended = false;
  Role role = instruction != nullptr ? role_by_frames(instruction->frames, has_ended) : Role::kNone;
  has_ended = false;
  for (size_t index = 0;
       site != nullptr && index < site->stack.size() && role == Role::kNone && !has_ended;
       ++index) {
    if (site->stack[index] < names.calls.size())
      role = role_by_frames(names.calls[site->stack[index]].frames, has_ended);
  }
  return role;
}

TypedOffset in_own_type(const Names& names, TypedOffset place) {
  if (place.offset == TypedOffset::kAnywhere) return place;
  const TypePath path(names, place.type, place.offset);
  const TypeLevel* own = std::ranges::find_if(path, is_own_struct);
  return own != path.end() ? TypedOffset{own->id, static_cast<uint32_t>(own->offset), place.bytes}
                           : place;
}

bool is_plain_field(const Names& names, TypedOffset place) {
  const bool has_field = place.offset != TypedOffset::kAnywhere;
  const TypePath path(names, place.type, has_field ? place.offset : 0);
  return std::none_of(path.begin(), has_field || path.empty() ? path.end() : path.begin() + 1,
                      [](const TypeLevel& level) {
                        return is_librarys(*level.type) &&
                               (has_members(level.type) || level.member == nullptr);
                      });
}

std::string part_words(const Names& names, TypedOffset place) {
  const Type& whole = *names.type(place.type);
  if (place.offset == TypedOffset::kAnywhere) return plain_type_name(whole);
  const TypePath path(names, place.type, place.offset);
  const TypeLevel* inner =
      std::ranges::find_if(path, [](const TypeLevel& level) { return is_librarys(*level.type); });
  if (inner == path.end()) return field_label(names, place);
  const std::string words = words_within({inner, path.end()});
  if (inner == path.begin()) {
    if (!words.empty()) return words;
    const std::string name = plain_type_name(whole);
    return has_members(&whole) && has_pointer(names, place.type) && !name.ends_with('s')
               ? name + " header"
               : name;
  }
  std::string label = whole.name;
  for (const TypeLevel* level = path.begin(); level != path.end(); ++level) {
    const bool is_named =
        is_own_struct(*level) && level->member != nullptr && !level->member->name.empty();
    if (is_named) label += (label.size() == whole.name.size() ? "::" : ".") + level->member->name;
  }
  return words == role_words(Role::kCharacters) || words == role_words(Role::kCounts)
             ? label + " (" + words + ")"
             : label;
}

std::string plain_type_name(const Type& type) {
  if (!is_librarys(type)) return type.name;
  const std::string name = without_template_arguments(type.name);
  const auto* found = std::ranges::find_if(
      kTypeWords, [&](const auto& entry) { return has_word(name, entry.first); });
  if (type.kind == Type::Kind::kPointer && !name.starts_with('&')) {
    if (found == kTypeWords.end() || !found->second.ends_with("nodes")) return "pointers";
    return std::string(
        role_words(found->second.starts_with("hash") ? Role::kBuckets : Role::kLinks));
  }
  if (found != kTypeWords.end()) return std::string(found->second);
  if (name.starts_with('(')) return "entries";
  const size_t mark = name.rfind("::");
  return mark == std::string::npos || name.starts_with('&') ? name : name.substr(mark + 2);
}

}  // namespace memprof::naming

#include "naming/containers.h"

#include <algorithm>

#include "naming/user_code.h"

namespace memprof::naming {
namespace {

using Words = std::initializer_list<std::string_view>;

bool begins_with_one(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](auto word) { return text.starts_with(word); });
}

bool mentions_one(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](auto word) { return text.find(word) != text.npos; });
}

/// Takes the last name off "a::b::c".
std::string_view take_last_name(std::string_view& path) {
  const size_t mark = path.rfind("::");
  const std::string_view last = mark == path.npos ? path : path.substr(mark + 2);
  path = path.substr(0, mark == path.npos ? 0 : mark);
  return last;
}

}  // namespace

bool is_library_name(std::string_view name) {
  if (name.starts_with("(anonymous")) return false;
  if (name.starts_with('<')) name.remove_prefix(1);
  return is_standard_name(name) || name == "string" ||
         begins_with_one(name, {"core::", "alloc::", "__rust", "&", "(", "[]", "hash<", "bucket<",
                                "hchan<", "runtime.", "malloc_chunk", "malloc_state", "tcache_",
                                "boost::", "absl::", "Eigen::"});
}

bool is_view(const Type& type) {
  return is_library_name(type.name) &&
         (type.name.starts_with('&') ||
          mentions_one(without_template_arguments(type.name),
                       {"iter", "Iter", "span", "_view", "reference_wrapper", "Guard", "Entry",
                        "NonNull"}) ||
          mentions_one(type.name, {"Option<&", "(&"}));
}

bool is_own_container(const Names& names, const Type& type) {
  if (!type.name.ends_with('>')) return false;
  const Type* first = nullptr;
  for (const Member& member : type.members) {
    if (!has_pointer(names, member.type)) continue;
    const Type* held = names.type(member.type);
    if (first != nullptr && (held->kind != Type::Kind::kPointer || held->name != first->name))
      return false;
    // Two pointers of one type are two arrays, unless the later ones mark the ends of the first.
    if (first != nullptr && !mentions_one(member.name, {"end", "End", "last", "finish", "cap",
                                                        "Cap", "cur", "top", "limit"}))
      return false;
    first = held;
  }
  return first != nullptr;
}

bool returns_block(std::string_view function) {
  const std::string plain = without_template_arguments(function);
  std::string_view path = plain;
  const std::string_view name = take_last_name(path);
  // Rust's try_allocate_in gives its result through memory.
  return !is_library_name(function) || name == "_M_create" ||
         (mentions_one(name, {"alloc"}) &&
          !mentions_one(name,
                        {"_in", "_M_realloc", "_M_range", "__shared", "fallible", "and_copy"}));
}

bool fills_container(std::string_view function) {
  const std::string plain = without_template_arguments(function);
  std::string_view path = plain;
  const std::string_view name = take_last_name(path);
  return name == take_last_name(path) ||
         mentions_one(
             name, {"push", "insert", "emplace", "resize", "reserve", "assign", "append", "extend",
                    "entry", "grow", "rehash", "hook", "operator[]", "operator=", "operator+="});
}

bool returns_first_argument(std::string_view function) {
  if (!function.starts_with("std::"))
    return begins_with_one(function, {"memset", "memcpy", "memmove", "strcpy", "strncpy",
                                      "__memset_chk", "__memcpy_chk"});
  const std::string plain = without_template_arguments(function);
  std::string_view path = plain;
  return mentions_one(take_last_name(path), {"replace", "append", "insert"}) &&
         path.ends_with("basic_string");
}

bool is_byte_container(const Type& type) {
  const std::string_view name = type.name;
  return begins_with_one(name.substr(std::min(name.find('<'), name.size())),
                         {"<char", "<unsigned char", "<std::byte", "<u8"});
}

bool is_descriptor(const Type& type) {
  return type.name.starts_with("descriptor of ");
}

bool has_pointer(const Names& names, TypeId id, int depth) {
  constexpr int kDeepest = 16;
  const Type* type = depth < kDeepest ? names.type(id) : nullptr;
  if (type == nullptr) return false;
  // A library's class may be only declared, or be an enum whose variants are not described.
  const bool is_opaque = type->members.empty() && type->size >= sizeof(void*) &&
                         type->kind != Type::Kind::kScalar && is_library_name(type->name);
  return type->kind == Type::Kind::kPointer || is_descriptor(*type) || is_opaque ||
         has_pointer(names, type->element, depth + 1) ||
         std::ranges::any_of(type->members, [&](const Member& member) {
           return member.name != "_vptr" && has_pointer(names, member.type, depth + 1);
         });
}

std::string without_template_arguments(std::string_view name) {
  std::string plain;
  int depth = 0;
  for (const char letter : name) {
    if (letter == '<') ++depth;
    if (depth == 0) plain += letter;
    if (letter == '>' && depth > 0) --depth;
  }
  return plain;
}

}  // namespace memprof::naming

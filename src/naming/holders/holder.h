#pragma once

#include <optional>
#include <string>
#include <vector>

#include "naming/languages.h"
#include "naming/typing/module_types.h"

namespace memprof::naming {

/// The way from the start of an object to a word in it.
struct Hop {
  /// A member of one of the program's own types.
  struct Link {
    std::string owner;
    std::string member;
    bool is_one_of_many = false;  ///< The owner is in an array or a container.
    bool is_plumbing = false;     ///< The owner is a container class.
    bool is_own_member = false;   ///< It was reached through `this`.
  };

  std::vector<Link> links;
  int64_t offset = 0;
  bool is_indirect = false;  ///< The object is reached through a pointer.
  bool is_indexed = false;   ///< That pointer is to one of several objects.
  bool is_typed = false;
  bool is_element = false;    ///< After its last link, the word is one of a plain array.
  bool in_container = false;  ///< After its last link, the word is inside a library's type.
  bool is_self_link = false;  ///< It leads from a node to another, as `next` does.
  bool is_capture = false;    ///< The object is a closure, whose members are variables.
  bool is_pointer = false;
  bool is_number = false;
  bool holds_bytes = false;
  TypeId pointee = 0;

  static Hop into(ModuleTypes& types, TypedOffset place);
};

/// Where a pointer is kept: a start, and the hops from there.
struct Holder {
  enum class Anchor : uint8_t {
    kUnknown,
    kLocal,
    kGlobal,
    kArgument,  ///< The function's caller knows more.
    kResult,    ///< The same.
  };

  Anchor anchor = Anchor::kUnknown;
  size_t number = 0;      ///< Which argument, or which word of the result.
  std::string root;       ///< The variable at the start, if there is one.
  std::string scope;      ///< As in Variable.
  uint32_t depth = 0;     ///< Of a local, as in binary::Scope.
  bool is_alias = false;  ///< The root only points to the object, as a parameter does.
  std::vector<Hop> hops;

  bool has_member() const;
  bool has_name() const;
  bool leads_outwards() const { return anchor == Anchor::kArgument || anchor == Anchor::kResult; }
  bool says_something() const { return has_name() || leads_outwards(); }
  /// Whether it ends in a container, of a library or of the program's own.
  bool is_container() const;
  /// Nothing if it has no name.
  std::optional<Variable> variable(Language language) const;
};

}  // namespace memprof::naming

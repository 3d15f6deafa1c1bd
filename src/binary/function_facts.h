#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "binary/address_range.h"
#include "model/names.h"

namespace memprof::binary {

/// Where a variable, or a piece of it, is while some code runs.
struct VariablePlace {
  /// In place of a register: the stack pointer as it was before the call.
  static constexpr int kCallFrame = -1;

  AddressRange code;
  std::string_view name;
  TypeId type = 0;
  uint64_t piece_offset = 0;  ///< Into the type.
  uint64_t piece_size = 0;
  bool is_in_memory = false;  ///< Whether register + offset is the piece's address, or its value.
  int dwarf_register = 0;
  int64_t offset = 0;
  uint32_t scope = 0;  ///< Index into FunctionFacts::scopes.
  bool is_parameter = false;
  uint64_t line = 0;  ///< Of its declaration; 0 if unknown.
};

/// A function, or a call of another that is inlined into it.
struct Scope {
  std::string function;
  uint32_t depth = 0;  ///< The inlined calls around it.
  TypeId result = 0;
  uint64_t address = 0;  ///< Of some of its code.
};

/// A scope around an instruction, and the variable whose declaration the instruction belongs to.
struct Declaration {
  Scope scope;
  std::string_view variable;  ///< Empty if its line declares none, or it is unclear which.
  TypeId type = 0;
};

struct CallFacts {
  TypeId result = 0;
  TypeId constructed = 0;  ///< The class, if it is a constructor that is called.
  bool never_returns = false;
  /// The callee, if it is one of Go's runtime whose first argument says what it returns.
  std::string_view go_helper;
};

/// What DWARF says about one function and all that is inlined into it.
struct FunctionFacts {
  uint64_t entry = 0;  ///< 0 if the function has no debug information.
  TypeId result = 0;
  std::vector<VariablePlace> places;   ///< Those of outer scopes first.
  std::vector<Scope> scopes;           ///< The function itself first.
  HashMap<uint64_t, CallFacts> calls;  ///< By return address.
};

class Die;
class DwarfIndex;
class TypeReader;

CallFacts read_call_facts(const Die& callee, DwarfIndex& index, TypeReader& types);
FunctionFacts read_function_facts(const Die& function, DwarfIndex& index, TypeReader& types);
/// Innermost first. `line` is that of the instruction itself.
std::vector<Declaration> read_declarations(uint64_t address, uint32_t line, DwarfIndex& index,
                                           TypeReader& types);

}  // namespace memprof::binary

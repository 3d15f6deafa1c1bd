#pragma once

// The loaded modules and their dynamic symbols, read straight from the loader's list.
//
// dlsym will not do: before glibc 2.34 it is in a library that the program may not have, and it
// allocates, which can re-enter an allocator that is in the middle of starting. Nothing here calls
// the C library, whose functions a sanitizer may intercept before it is ready.

#include <link.h>

#include <cstdint>

#include "agent/core/system_call.h"

namespace memprof::agent {

const link_map& executable_module();
const link_map& agent_module();

struct ModuleAt {
  const link_map* module = nullptr;  ///< Null if there is none at the address.
  const void* eh_frame_header = nullptr;
};
/// Safe in a signal handler.
ModuleAt module_at(uint64_t address);
/// dlclose closes this, since before glibc 2.35 `module_at` has to walk the list without a lock.
inline constinit Gate module_list_gate;

struct ExportedSymbol {
  const link_map* module = nullptr;
  const Elf64_Sym* symbol = nullptr;  ///< Null if there is none.

  void* address() const;
};
/// The default version of what the module exports under that name.
ExportedSymbol find_in_module(const link_map& module, const char* name);
/// The first in this module, which may be null, and those that were loaded after it.
ExportedSymbol find_from(const link_map* first, const char* name);
inline ExportedSymbol find_after_agent(const char* name) {
  return find_from(agent_module().l_next, name);
}

/// Calls `visit(name, address)` for each function that the agent exports.
void for_each_hook(void (*visit)(void* context, const char* name, void* address), void* context);

/// Changes the references that the loader has bound to `from`, in every module but one.
void rebind_references(const void* from, const void* to, const link_map& except);

/// Changes what the loader finds in a module from now on. References that it has bound already stay
/// as they are. The module's symbols are writable while this exists, so one thread at a time.
class SymbolEditor {
 public:
  explicit SymbolEditor(const link_map& module);
  SymbolEditor(const SymbolEditor&) = delete;
  SymbolEditor& operator=(const SymbolEditor&) = delete;
  ~SymbolEditor();

  /// False if the kernel refused. The edits then do nothing.
  explicit operator bool() const { return bytes_ != 0; }
  void redirect(const char* name, const void* address) const;
  /// The loader skips a symbol whose value is 0 (check_match in glibc's elf/dl-lookup.c).
  void hide(const char* name) const { redirect(name, reinterpret_cast<void*>(module_.l_addr)); }

 private:
  const link_map& module_;
  uint64_t start_ = 0;
  uint64_t bytes_ = 0;
  int protection_ = 0;
};

}  // namespace memprof::agent

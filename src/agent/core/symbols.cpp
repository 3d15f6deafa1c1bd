#include "agent/core/symbols.h"

#include <dlfcn.h>

#include <cstdint>
#include <cstring>

namespace memprof::agent {
namespace {

template <class T>
const T* dynamic_table(const link_map& module, int64_t tag) {
  for (const Elf64_Dyn* entry = module.l_ld; entry && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag != tag) continue;
    // The loader relocates these entries, but for those that are read-only, as the vDSO's are.
    const uintptr_t address = entry->d_un.d_ptr;
    return reinterpret_cast<const T*>(address < module.l_addr ? address + module.l_addr : address);
  }
  return nullptr;
}

}  // namespace

const link_map* module_at(const void* address) {
  dl_find_object found;
  return ::_dl_find_object(const_cast<void*>(address), &found) == 0 ? found.dlfo_link_map : nullptr;
}

const link_map& agent_module() {
  return *module_at(reinterpret_cast<void*>(agent_module));
}

void* find_in_module(const link_map& module, const char* name) {
  // The numbers of buckets, of unhashed symbols and of filter words, then a shift and the arrays.
  const auto* table = dynamic_table<uint32_t>(module, DT_GNU_HASH);
  if (table == nullptr || table[0] == 0) return nullptr;
  const uint32_t* buckets = table + 4 + 2 * table[2];
  const uint32_t* chains = buckets + table[0];
  const auto* symbols = dynamic_table<Elf64_Sym>(module, DT_SYMTAB);
  const auto* names = dynamic_table<char>(module, DT_STRTAB);

  uint32_t hash = 5381;
  for (const char* letter = name; *letter != 0; ++letter) hash = hash * 33 + *letter;
  for (uint32_t index = buckets[hash % table[0]]; index != 0; ++index) {
    const Elf64_Sym& symbol = symbols[index];
    if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
        std::strcmp(names + symbol.st_name, name) == 0) {
      return reinterpret_cast<void*>(module.l_addr + symbol.st_value);
    }
    if ((chains[index - table[1]] & 1) != 0) break;
  }
  return nullptr;
}

void* find_after_agent(const char* name) {
  for (const link_map* module = agent_module().l_next; module != nullptr; module = module->l_next) {
    if (void* function = find_in_module(*module, name)) return function;
  }
  return nullptr;
}

}  // namespace memprof::agent

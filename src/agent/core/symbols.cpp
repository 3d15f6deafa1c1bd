#include "agent/core/symbols.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <array>
#include <span>

#include "agent/core/next.h"

// Weak, so that the agent names no loader as a dependency. glibc has the first and musl the second.
#pragma weak _r_debug
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak, gnu::visibility("default")]] r_debug* _dl_debug_addr;

namespace memprof::agent {
namespace {

/// 0 if the module has no such entry.
uint64_t dynamic_value(const link_map& module, int64_t tag) {
  for (const Elf64_Dyn* entry = module.l_ld; entry && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

template <class T>
const T* dynamic_table(const link_map& module, int64_t tag) {
  const uint64_t address = dynamic_value(module, tag);
  if (address == 0) return nullptr;
  // glibc relocates these entries, but for those that are read-only, as the vDSO's are.
  return reinterpret_cast<const T*>(address < module.l_addr ? address + module.l_addr : address);
}

/// Calls `visit(index)` for the symbols in the hash chain of a name, until it returns true.
template <class Visit>
void search_chain(const link_map& module, const char* name, Visit visit) {
  if (const auto* table = dynamic_table<uint32_t>(module, DT_GNU_HASH)) {
    // The numbers of buckets, of unhashed symbols and of filter words, then a shift and the arrays.
    const uint32_t* buckets = table + 4 + 2 * table[2];
    const uint32_t* chains = buckets + table[0];
    uint32_t hash = 5381;
    for (const char* letter = name; *letter != 0; ++letter) hash = hash * 33 + *letter;
    for (uint32_t index = table[0] == 0 ? 0 : buckets[hash % table[0]]; index != 0; ++index) {
      // A chain has each symbol's hash, with the lowest bit set at its end.
      const uint32_t link = chains[index - table[1]];
      if (((link ^ hash) <= 1 && visit(index)) || (link & 1) != 0) return;
    }
  } else if (const auto* old_table = dynamic_table<uint32_t>(module, DT_HASH)) {
    // The second word is the number of symbols. Such modules are rare enough to try them all.
    for (uint32_t index = 1; index < old_table[1] && !visit(index);) ++index;
  }
}

bool is_same_name(const char* one, const char* other) {
  while (*one != 0 && *one == *other) ++one, ++other;
  return *one == *other;
}

/// Empty if the module does not begin with its ELF header, as one that was prelinked does not.
std::span<const Elf64_Phdr> segments_of(const link_map& module) {
  if (&module == &executable_module()) {
    return {reinterpret_cast<const Elf64_Phdr*>(::getauxval(AT_PHDR)), ::getauxval(AT_PHNUM)};
  }
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(module.l_addr);
  if (&module != &agent_module() && !is_readable(module.l_addr)) return {};
  if (header->e_ident[EI_MAG0] != ELFMAG0 || header->e_ident[EI_MAG1] != ELFMAG1) return {};
  return {reinterpret_cast<const Elf64_Phdr*>(module.l_addr + header->e_phoff), header->e_phnum};
}

bool holds(const link_map& module, const Elf64_Phdr& segment, uint64_t address) {
  return segment.p_type == PT_LOAD && address - module.l_addr - segment.p_vaddr < segment.p_memsz;
}

/// Writes a word that the loader relocated, and may have made read-only since.
void overwrite_reference(const link_map& module, uint64_t& slot, const void* value) {
  const auto address = reinterpret_cast<uintptr_t>(&slot);
  const uint64_t page = arch::page_bytes();
  bool is_data = false;
  bool is_sealed = false;
  for (const Elf64_Phdr& segment : segments_of(module)) {
    is_data |= holds(module, segment, address) && (segment.p_flags & PF_W) != 0;
    const uint64_t start = module.l_addr + segment.p_vaddr;
    is_sealed |= segment.p_type == PT_GNU_RELRO && address >= start &&
                 address < ((start + segment.p_memsz) & -page);
  }
  const auto protect = [&](int how) {
    return system_call(SYS_mprotect, address & -page, page, how);
  };
  if (!is_data || (is_sealed && protect(PROT_READ | PROT_WRITE) != 0)) return;
  slot = reinterpret_cast<uintptr_t>(value);
  if (is_sealed) protect(PROT_READ);
}

/// dl_iterate_phdr would take a lock, which a signal handler or an allocator must not wait for.
ModuleAt search_module_list(uint64_t address) {
  const Gate::Pass pass(module_list_gate);
  if (!pass || &_r_debug == nullptr || _r_debug.r_state == r_debug::RT_DELETE) return {};
  const link_map* nearest = nullptr;
  for (const link_map* module = &executable_module(); module; module = module->l_next) {
    if (module->l_addr <= address && (!nearest || module->l_addr > nearest->l_addr)) {
      nearest = module;
    }
  }
  if (nearest == nullptr) return {};
  ModuleAt found;
  for (const Elf64_Phdr& segment : segments_of(*nearest)) {
    if (holds(*nearest, segment, address)) found.module = nearest;
    if (segment.p_type != PT_GNU_EH_FRAME) continue;
    found.eh_frame_header = reinterpret_cast<void*>(nearest->l_addr + segment.p_vaddr);
  }
  return found.module != nullptr ? found : ModuleAt{};
}

}  // namespace

const link_map& executable_module() {
  return *(&_r_debug != nullptr ? _r_debug.r_map : _dl_debug_addr->r_map);
}

const link_map& agent_module() {
  const link_map* module = &executable_module();
  while (module->l_ld != _DYNAMIC) module = module->l_next;
  return *module;
}

ModuleAt module_at(uint64_t address) {
  const auto find_object = next().find_object;
  if (find_object == nullptr) return search_module_list(address);
  // struct dl_find_object, which older headers lack: flags, start, end, link map and eh_frame.
  std::array<void*, 12> found;
  if (find_object(address, found.data()) != 0) return {};
  return {static_cast<link_map*>(found[3]), found[4]};
}

void* ExportedSymbol::address() const {
  if (symbol == nullptr) return nullptr;
  auto* value = reinterpret_cast<void*>(module->l_addr + symbol->st_value);
  if (ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC) return value;
  // On AArch64 a resolver is given the CPU's features. Told of none, it picks its plainest code.
  return reinterpret_cast<void* (*)(uint64_t)>(value)(0);
}

ExportedSymbol find_in_module(const link_map& module, const char* name) {
  constexpr uint16_t kOldVersion = 0x8000;
  ExportedSymbol found;
  search_chain(module, name, [&](uint32_t index) {
    const auto* symbols = dynamic_table<Elf64_Sym>(module, DT_SYMTAB);
    const auto* names = dynamic_table<char>(module, DT_STRTAB);
    const auto* versions = dynamic_table<uint16_t>(module, DT_VERSYM);
    const Elf64_Sym& symbol = symbols[index];
    if (symbol.st_shndx == SHN_UNDEF || !is_same_name(names + symbol.st_name, name)) return false;
    if (versions != nullptr && (versions[index] & kOldVersion) != 0) return false;
    found = {&module, &symbol};
    return true;
  });
  return found;
}

ExportedSymbol find_from(const link_map* first, const char* name) {
  for (const link_map* module = first; module != nullptr; module = module->l_next) {
    if (const ExportedSymbol found = find_in_module(*module, name); found.symbol) return found;
  }
  return {};
}

void for_each_hook(void (*visit)(void* context, const char* name, void* address), void* context) {
  const link_map& agent = agent_module();
  const auto* symbols = dynamic_table<Elf64_Sym>(agent, DT_SYMTAB);
  for (const Elf64_Sym& symbol : std::span(symbols, dynamic_table<uint32_t>(agent, DT_HASH)[1])) {
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_value == 0) continue;
    visit(context, dynamic_table<char>(agent, DT_STRTAB) + symbol.st_name,
          ExportedSymbol{&agent, &symbol}.address());
  }
}

void rebind_references(const void* from, const void* to, const link_map& except) {
  for (const link_map* module = &executable_module(); module; module = module->l_next) {
    if (module == &except) continue;
    const auto relocations = [&](int64_t table, int64_t size) {
      return std::span(dynamic_table<Elf64_Rela>(*module, table),
                       dynamic_value(*module, size) / sizeof(Elf64_Rela));
    };
    // Those that need no symbol come first, and are most of them.
    const size_t relative = dynamic_value(*module, DT_RELACOUNT);
    for (const auto list :
         {relocations(DT_RELA, DT_RELASZ).subspan(relative), relocations(DT_JMPREL, DT_PLTRELSZ)}) {
      for (const Elf64_Rela& one : list) {
        if (ELF64_R_SYM(one.r_info) == 0 || one.r_offset % 8 != 0) continue;
        auto& slot = *reinterpret_cast<uint64_t*>(module->l_addr + one.r_offset);
        if (slot == reinterpret_cast<uintptr_t>(from)) overwrite_reference(*module, slot, to);
      }
    }
  }
}

SymbolEditor::SymbolEditor(const link_map& module) : module_(module) {
  const auto table = reinterpret_cast<uintptr_t>(dynamic_table<Elf64_Sym>(module, DT_SYMTAB));
  for (const Elf64_Phdr& segment : segments_of(module)) {
    if (!holds(module, segment, table)) continue;
    start_ = (module.l_addr + segment.p_vaddr) & -arch::page_bytes();
    const uint64_t bytes = module.l_addr + segment.p_vaddr + segment.p_memsz - start_;
    protection_ = PROT_READ | ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0) |
                  ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0);
    if (system_call(SYS_mprotect, start_, bytes, protection_ | PROT_WRITE) == 0) bytes_ = bytes;
  }
}

SymbolEditor::~SymbolEditor() {
  if (*this) system_call(SYS_mprotect, start_, bytes_, protection_);
}

void SymbolEditor::redirect(const char* name, const void* address) const {
  auto* symbol = const_cast<Elf64_Sym*>(find_in_module(module_, name).symbol);
  if (!*this || symbol == nullptr || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) return;
  std::atomic_ref(symbol->st_value).store(reinterpret_cast<uintptr_t>(address) - module_.l_addr);
}

}  // namespace memprof::agent

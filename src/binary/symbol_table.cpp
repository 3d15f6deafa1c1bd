#include "binary/symbol_table.h"

#include <functional>
#include <span>
#include <tuple>

#include "base/cursor.h"
#include "base/hash.h"
#include "binary/demangle.h"
#include "binary/unwind_table.h"

namespace memprof::binary {
namespace {

struct RawSymbol {
  Symbol::Kind kind;
  uint64_t start;
  uint64_t size;
  uint64_t section_end;
  std::string_view name;
  bool is_private;
  bool is_weak;
  uint32_t unit;

  /// Among aliases, the first is the name that a programmer would have called.
  auto preference() const {
    return std::tuple(size == 0, name.find_first_not_of('_'), is_private, name.size(), name, unit);
  }
};

void for_each_symbol(const ElfImage& image,
                     const std::function<void(const GElf_Sym&, std::string_view)>& visit) {
  for (const char* name : {".symtab", ".dynsym"}) {
    const Section* section = image.section(name);
    Elf_Data* data = section != nullptr ? elf_getdata(section->handle, nullptr) : nullptr;
    GElf_Sym symbol;
    for (int index = 1; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      visit(symbol, image.string_at(section->header.sh_link, symbol.st_name));
    }
  }
}

std::optional<Symbol::Kind> kind_of(const GElf_Sym& symbol, const GElf_Shdr& section) {
  if ((section.sh_flags & SHF_ALLOC) == 0) return std::nullopt;
  const int type = GELF_ST_TYPE(symbol.st_info);
  const bool in_code = (section.sh_flags & SHF_EXECINSTR) != 0;
  if (type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && in_code)) {
    return Symbol::Kind::kFunction;
  }
  // Data without a size is a marker, such as __bss_start.
  if (symbol.st_size == 0) return std::nullopt;
  return type == STT_TLS ? Symbol::Kind::kThreadLocal : Symbol::Kind::kObject;
}

/// An STT_FILE symbol precedes the local symbols of its object file (System V ABI, "Symbol Table").
/// Hidden symbols, which the linker made local, and those of link-time optimisation have no file.
void collect_symbols(const ElfImage& image, std::vector<RawSymbol>& symbols,
                     std::vector<std::string_view>& unit_files) {
  uint32_t unit = 0;
  for_each_symbol(image, [&](const GElf_Sym& symbol, std::string_view name) {
    if (GELF_ST_TYPE(symbol.st_info) == STT_FILE) {
      unit = name.empty() || name == "<artificial>" ? 0 : static_cast<uint32_t>(unit_files.size());
      unit_files.push_back(name);
      return;
    }
    // On Arm, $x and $d mark where code and data begin.
    if (name.empty() || name[0] == '$' || symbol.st_shndx >= image.sections().size()) return;
    const GElf_Shdr& section = image.sections()[symbol.st_shndx].header;
    if (const auto kind = kind_of(symbol, section)) {
      const bool is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
      const bool is_static = is_local && GELF_ST_VISIBILITY(symbol.st_other) == STV_DEFAULT;
      symbols.push_back({*kind, symbol.st_value, symbol.st_size, section.sh_addr + section.sh_size,
                         name.substr(0, name.find('@')), is_local,
                         GELF_ST_BIND(symbol.st_info) == STB_WEAK, is_static ? unit : 0});
    }
  });
}

/// A mangled name shows `static` as an L before a name's length, or has an anonymous namespace.
bool has_internal_linkage(std::string_view mangled) {
  const auto marks_static = [](char a, char b) { return a == 'L' && b >= '1' && b <= '9'; };
  return std::ranges::adjacent_find(mangled, marks_static) != mangled.end() ||
         mangled.find("_GLOBAL__N_") != std::string_view::npos;
}

/// A clone such as `parse.cold` is local even where `parse` is public, and then belongs to no unit.
void unite_clones_of_public_functions(std::span<RawSymbol> symbols) {
  HashMap<std::string_view, std::vector<RawSymbol*>> clones;
  for (RawSymbol& symbol : symbols) {
    if (symbol.unit == 0 || symbol.kind != Symbol::Kind::kFunction) continue;
    if (symbol.name.starts_with("_Z")) {
      if (!has_internal_linkage(symbol.name)) symbol.unit = 0;
    } else if (const auto original = without_clone_suffix(symbol.name); original != symbol.name) {
      clones[original].push_back(&symbol);
    }
  }
  if (clones.empty()) return;
  // Clones stay with a static original of their own unit, and only the others join a public one.
  for (const bool is_static : {true, false}) {
    for (const RawSymbol& original : symbols) {
      if ((original.unit != 0) != is_static || !clones.contains(original.name)) continue;
      std::vector<RawSymbol*>& its = clones[original.name];
      std::erase_if(its, [&](const RawSymbol* clone) { return clone->unit == original.unit; });
      if (is_static) continue;
      for (RawSymbol* clone : its) clone->unit = 0;
    }
  }
}

/// C libraries give one function several names on purpose, and make the others weak or reserved.
bool may_be_folded(const RawSymbol& symbol) {
  return symbol.kind == Symbol::Kind::kFunction && symbol.size != 0 &&
         (symbol.name.starts_with("_Z") || (!symbol.is_weak && !symbol.name.starts_with('_')));
}

/// Hand-written assembly often gives no size. It then runs to whatever is known to come next.
uint64_t end_of_unsized(const ElfImage& binary, std::span<const RawSymbol> rest) {
  const RawSymbol& symbol = rest.front();
  const UnwindTable unwind(binary);
  uint64_t end = std::min(symbol.section_end, unwind.next_start(symbol.start));
  if (rest.size() > 1 && rest[1].kind == symbol.kind) end = std::min(end, rest[1].start);
  return end;
}

/// The GOT slot through which the stub at `address` jumps, or 0.
uint64_t slot_of_stub(const ElfImage& binary, uint64_t address, std::string_view code) {
  if (binary.header().e_machine == EM_X86_64) {
    const size_t jump = code.find("\xff\x25");  // jmp *disp32(%rip)
    if (jump == std::string_view::npos || jump + 6 > code.size()) return 0;
    return address + jump + 6 + Cursor(code.substr(jump + 2)).read<int32_t>();
  }
  if (binary.header().e_machine != EM_AARCH64 || code.size() < 8) return 0;
  const auto [adrp, ldr] = Cursor(code).read<std::array<uint32_t, 2>>();
  if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) return 0;
  const int64_t pages = static_cast<int32_t>((adrp >> 5 << 13) | (adrp >> 29 & 3) << 11) >> 11;
  return (address & ~0xfffULL) + pages * 4096 + (ldr >> 10 & 0xfff) * 8;
}

}  // namespace

std::optional<uint64_t> find_symbol(const ElfImage& image, std::string_view name) {
  std::optional<uint64_t> value;
  for_each_symbol(image, [&](const GElf_Sym& symbol, std::string_view its_name) {
    if (!value && its_name == name) value = symbol.st_value;
  });
  return value;
}

SymbolTable::SymbolTable(const ElfImage& binary, const ElfImage* debug) {
  std::vector<RawSymbol> symbols;
  collect_symbols(binary, symbols, unit_files_);
  if (debug != nullptr) collect_symbols(*debug, symbols, unit_files_);
  const auto place = [](const RawSymbol& symbol) { return std::pair(symbol.kind, symbol.start); };
  std::ranges::sort(symbols, [&](const RawSymbol& a, const RawSymbol& b) {
    return place(a) != place(b) ? place(a) < place(b) : a.preference() < b.preference();
  });
  const RawSymbol* previous = nullptr;
  for (const RawSymbol& symbol : symbols) {
    if (!may_be_folded(symbol)) continue;
    if (previous != nullptr && previous->start == symbol.start && previous->name != symbol.name)
      function_names_.insert({{symbol.start, previous->name}, {symbol.start, symbol.name}});
    previous = &symbol;
  }
  symbols.erase(std::ranges::unique(symbols, {}, place).begin(), symbols.end());
  unite_clones_of_public_functions(symbols);
  for (size_t index = 0; index < symbols.size(); ++index) {
    const RawSymbol& symbol = symbols[index];
    const uint64_t end = symbol.size != 0
                             ? symbol.start + symbol.size
                             : end_of_unsized(binary, std::span(symbols).subspan(index));
    table(symbol.kind).add({symbol.start, end}, {.text = symbol.name, .unit = symbol.unit});
  }
  for (Table& each : tables_) each.seal();

  for (const char* name : {".rela.dyn", ".rela.plt"}) {
    if (const Section* section = binary.section(name)) add_got_slots(binary, *section);
  }
  table(Symbol::Kind::kObject).seal();
  for (const char* name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
    if (const Section* section = binary.section(name)) add_plt_stubs(binary, *section);
  }
  table(Symbol::Kind::kFunction).seal();
}

void SymbolTable::add_got_slots(const ElfImage& binary, const Section& relocations) {
  if (relocations.header.sh_link >= binary.sections().size()) return;
  const Section& imports = binary.sections()[relocations.header.sh_link];
  Elf_Data* data = elf_getdata(relocations.handle, nullptr);
  Elf_Data* import_data = elf_getdata(imports.handle, nullptr);
  GElf_Rela entry;
  for (int index = 0; gelf_getrela(data, index, &entry) != nullptr; ++index) {
    const uint64_t type = GELF_R_TYPE(entry.r_info);
    std::string_view name;
    GElf_Sym symbol;
    if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE) {
      const Table::Entry* resolver = table(Symbol::Kind::kFunction).find(entry.r_addend);
      if (resolver != nullptr) name = resolver->value.text;
    } else if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
                type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT) &&
               gelf_getsym(import_data, static_cast<int>(GELF_R_SYM(entry.r_info)), &symbol)) {
      name = binary.string_at(imports.header.sh_link, symbol.st_name);
    }
    if (name.empty()) continue;
    table(Symbol::Kind::kObject).add({entry.r_offset, entry.r_offset + 8}, {name, "@got"});
  }
}

void SymbolTable::add_plt_stubs(const ElfImage& binary, const Section& stubs) {
  const std::string_view code = binary.file_bytes(stubs.header.sh_offset, stubs.header.sh_size);
  const size_t stride = stubs.header.sh_entsize == 8 ? 8 : 16;
  for (size_t offset = 0; offset < code.size(); offset += stride) {
    const uint64_t address = stubs.header.sh_addr + offset;
    const uint64_t slot = slot_of_stub(binary, address, code.substr(offset, stride));
    if (const Table::Entry* target = table(Symbol::Kind::kObject).find(slot)) {
      table(Symbol::Kind::kFunction).add({address, address + stride}, {target->value.text, "@plt"});
    }
  }
}

std::optional<Symbol> SymbolTable::symbol_at(Symbol::Kind kind, uint64_t address) const {
  const Table::Entry* entry = table(kind).find(address);
  if (entry == nullptr) return std::nullopt;
  auto [name, parameters] = demangle_with_parameters(entry->value.text);
  const uint32_t unit = entry->value.unit;
  return Symbol{.kind = kind,
                .start = entry->range.start,
                .size = entry->range.size(),
                .name = std::move(name) + entry->value.suffix,
                .definition = {std::move(parameters), std::string(unit_files_[unit]), unit}};
}

std::optional<AddressRange> SymbolTable::range_at(Symbol::Kind kind, uint64_t address) const {
  const Table::Entry* entry = table(kind).find(address);
  return entry != nullptr ? std::optional(entry->range) : std::nullopt;
}

bool SymbolTable::is_folded(uint64_t address) const {
  const auto function = range_at(Symbol::Kind::kFunction, address);
  if (!function) return false;
  // The variants of a constructor or a destructor have different symbols, and one name.
  const auto [first, end] = function_names_.equal_range(function->start);
  const auto differ = [](const auto& one, const auto& next) {
    return demangle_with_parameters(one.second) != demangle_with_parameters(next.second);
  };
  return std::adjacent_find(first, end, differ) != end;
}

}  // namespace memprof::binary

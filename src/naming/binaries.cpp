#include "naming/binaries.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <deque>
#include <map>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "model/sample.h"
#include "naming/binary_finder.h"
#include "naming/symbol_list.h"
#include "spaces/region.h"

namespace memprof::naming {
namespace {

/// The file in which a JIT compiler lists its code.
struct JitMap {
  std::string path;
  uid_t owner = ::geteuid();
  bool is_current = false;
  int64_t size_read = 0;
  SymbolList symbols;

  void refresh() {
    is_current = true;
    struct stat status = {};
    if (::lstat(path.c_str(), &status) != 0 || status.st_size == size_read) return;
    // Anyone can leave a file in /tmp.
    if (!S_ISREG(status.st_mode) || (status.st_uid != owner && status.st_uid != 0)) return;
    size_read = status.st_size;
    symbols = SymbolList::from_perf_map(read_file(path).value_or(""));
  }
};

struct KnownModule {
  FileIdentity file;
  std::unique_ptr<binary::ElfFile> elf;
  std::optional<JitMap> jit;
  bool is_kernel = false;
};

bool is_jit_code(const Mapping& mapping) {
  const std::string& path = mapping.file.path;
  return (mapping.protection & PROT_EXEC) != 0 &&
         (path == "//anon" || path.starts_with("[anon:") || path.starts_with("/dev/zero") ||
          path.starts_with("/anon_hugepage"));
}

/// The last number of a line in /proc/PID/status.
std::optional<uint64_t> status_number(std::string_view status, std::string_view label) {
  for (const std::string_view line : split(status, '\n')) {
    if (line.starts_with(label)) return parse_unsigned(split(line, '\t').back());
  }
  return std::nullopt;
}

std::string perf_map_name(uint64_t pid) {
  return fmt::format("/perf-{}.map", pid);
}

}  // namespace

struct Binaries::State {
  bool is_live = false;
  std::string symfs;
  uint64_t since_ns = monotonic_ns();
  ForeignFolders folders;
  std::deque<KnownModule> modules;
  std::map<FileIdentity, ModuleId> by_identity;
  std::map<FileIdentity, ModuleId> by_mapped_identity;  // As it came, before `add` completed it.
  std::optional<SymbolList> kernel_symbols;

  ModuleId intern(KnownModule module) {
    const auto [slot, is_new] = by_identity.try_emplace(module.file, modules.size());
    if (is_new) modules.push_back(std::move(module));
    return slot->second;
  }

  ModuleId add_jit(const Mapping& mapping) {
    KnownModule module{.file = {"/tmp" + perf_map_name(mapping.pid)}, .jit = JitMap()};
    if (const auto known = by_identity.find(module.file); known != by_identity.end()) {
      return known->second;
    }
    if (is_live) {
      const std::string status =
          read_file(fmt::format("/proc/{}/status", mapping.pid)).value_or("");
      module.jit->path = folders.reach(mapping.pid, "/tmp") +
                         perf_map_name(status_number(status, "NSpid:").value_or(mapping.pid));
      module.jit->owner = static_cast<uid_t>(status_number(status, "Uid:").value_or(::geteuid()));
    } else {
      module.jit->path = symfs + module.file.path;
      if (!open_regular_file(module.jit->path)) return intern({mapping.file});
    }
    return intern(std::move(module));
  }

  ModuleId add_file(const Mapping& mapping) {
    if (const auto known = by_mapped_identity.find(mapping.file);
        known != by_mapped_identity.end()) {
      const binary::ElfFile* elf = modules[known->second].elf.get();
      if (!is_live || elf == nullptr || elf->is_intact()) return known->second;
    }
    FoundBinary found = is_live ? find_live_binary(mapping, folders, since_ns)
                                : find_recorded_binary(mapping.file, symfs);
    KnownModule module{mapping.file, std::move(found.elf)};
    if (is_live && module.elf) {
      module.file.path = spaces::without_deleted_mark(module.file.path);
      module.file.build_id = module.elf->build_id();
    }
    const ModuleId id = intern(std::move(module));
    if (found.is_settled) by_mapped_identity[mapping.file] = id;
    return id;
  }
};

Binaries Binaries::live() {
  return Binaries(std::make_unique<State>(State{.is_live = true}));
}

Binaries Binaries::on_disk(const std::string& symfs) {
  return Binaries(std::make_unique<State>(State{.symfs = symfs}));
}

Binaries::Binaries(std::unique_ptr<State> state) : state_(std::move(state)) {}
Binaries::Binaries(Binaries&&) noexcept = default;
Binaries::~Binaries() = default;

ModuleId Binaries::add(Mapping& mapping) {
  if (mapping.pid == kKernelPid) return state_->intern({.file = mapping.file, .is_kernel = true});
  const ModuleId module =
      is_jit_code(mapping) ? state_->add_jit(mapping) : state_->add_file(mapping);
  mapping.file = identity(module);
  return module;
}

size_t Binaries::size() const {
  return state_->modules.size();
}

const FileIdentity& Binaries::identity(ModuleId module) const {
  return state_->modules[module].file;
}

binary::ElfFile* Binaries::elf(ModuleId module) {
  return state_->modules[module].elf.get();
}

std::optional<Symbol> Binaries::symbol_at(ModuleId module, Symbol::Kind kind, uint64_t address) {
  KnownModule& known = state_->modules[module];
  if (known.jit) {
    if (!known.jit->is_current) known.jit->refresh();
    return known.jit->symbols.symbol_at(kind, address);
  }
  if (known.is_kernel && state_->is_live) {
    auto& symbols = state_->kernel_symbols;
    if (!symbols) symbols = SymbolList::from_kallsyms(read_file("/proc/kallsyms").value_or(""));
    return symbols->symbol_at(kind, address);
  }
  if (!known.elf) return std::nullopt;
  auto symbol = known.elf->symbol_at(kind, address);
  if (symbol || kind != Symbol::Kind::kFunction || !known.elf->is_intact()) return symbol;
  const auto range = known.elf->function_at(address);
  // One unwind entry spans all the PLT, and would hide the stubs that do have names.
  if (!range || known.elf->symbol_at(kind, range->end - 1)) return std::nullopt;
  return Symbol{kind, range->start, range->size(),
                fmt::format("{}+{:#x}", base_name(known.file.path), range->start)};
}

bool Binaries::is_jit(ModuleId module) const {
  return state_->modules[module].jit.has_value();
}

void Binaries::refresh_jit_maps() {
  for (KnownModule& module : state_->modules) {
    if (module.jit) module.jit->is_current = false;
  }
}

}  // namespace memprof::naming

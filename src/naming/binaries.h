#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "binary/elf_file.h"
#include "model/process.h"

namespace memprof::naming {

/// Index into a Binaries: one FileIdentity.
using ModuleId = uint32_t;

/// Finds the binaries behind mappings, and never takes one file for another.
class Binaries {
 public:
  /// For a recording that is being made: files are reached through their process (its mount
  /// namespace, deleted files, the vdso) and stay readable after it has gone.
  static Binaries live();
  /// For a recording without names: files are looked for under `symfs`, and must match by build id.
  static Binaries on_disk(const std::string& symfs);
  Binaries(Binaries&&) noexcept;
  ~Binaries();

  /// The module that a mapping shows: a file, the vdso, the kernel (kKernelPid), or the JIT code of
  /// its process (anonymous and executable). When live, this sets the mapping's build id, and the
  /// path of JIT code, so that mapping.file == identity(result).
  ModuleId add(Mapping& mapping);

  size_t size() const;
  const FileIdentity& identity(ModuleId module) const;
  /// Null if the module is no ELF file, or was not found.
  binary::ElfFile* elf(ModuleId module);

  /// From the module's symbol tables, kallsyms or perf-PID.map. A function that a stripped file
  /// does not name is called by its file and start: "libz.so.1+0x3a40".
  std::optional<Symbol> symbol_at(ModuleId module, Symbol::Kind kind, uint64_t address);
  /// Whether the module is JIT code, which may get its names later than its samples.
  bool is_jit(ModuleId module) const;
  /// Makes the next question about JIT code see what has been added to its map.
  void refresh_jit_maps();

 private:
  struct State;
  explicit Binaries(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace memprof::naming

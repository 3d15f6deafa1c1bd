#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "binary/address_range.h"
#include "binary/frame_rule.h"
#include "model/names.h"

namespace memprof::binary {

class DebugInfo;

/// ".build-id/ab/cdef", under which debug folders and perf's cache keep a file.
std::string build_id_path(std::string_view build_id);

/// One ELF file. Addresses are the file's own virtual addresses. Tables load on first use, so one
/// thread uses it at a time.
class ElfFile {
 public:
  /// Null unless the descriptor holds a sound ELF file. `path` and `root` are where to look for
  /// its separate debug file.
  static std::unique_ptr<ElfFile> open(Fd file, const std::string& path, const std::string& root);
  ~ElfFile();

  const std::string& build_id() const;
  const std::vector<Segment>& segments() const;
  /// Its e_machine, or EM_NONE if it is not a 64-bit file.
  uint16_t machine() const;
  /// The size of its TLS block, rounded up to the block's alignment.
  uint64_t tls_size() const;

  /// The file's bytes from `address`: `size` of them, or as many as its segment has.
  std::string_view bytes_at(uint64_t address, uint64_t size) const;
  /// The function around `address`, from its symbol or else from .eh_frame.
  std::optional<AddressRange> function_at(uint64_t address);
  /// Whether the code at `address` serves several functions, whose instructions were the same.
  bool is_folded(uint64_t address);
  std::optional<Symbol> symbol_at(Symbol::Kind kind, uint64_t address);
  /// Nothing if the code there has no unwind information.
  std::optional<FrameRule> frame_rule_at(uint64_t address);
  /// The address of a symbol, by its name in the file. It is slow.
  std::optional<uint64_t> address_of(std::string_view symbol);

  /// False once the file has been overwritten in place or truncated. It then names nothing more.
  bool is_intact() const;
  bool has_debug_info();
  /// How many bytes `debug_info` must inflate before it can answer anything.
  uint64_t compressed_debug_bytes();
  /// Gets a debug file that is lacking from debuginfod, if the user has set that up. True if it
  /// did; symbols may then have better names.
  bool fetch_debug_info();
  /// Why the code there has no lines or no types, given what has been read. Nothing if it has both.
  std::optional<MissingNames> missing_at(uint64_t address);
  /// Null if neither the file nor a separate debug file has DWARF.
  DebugInfo* debug_info();

 private:
  struct State;
  explicit ElfFile(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace memprof::binary

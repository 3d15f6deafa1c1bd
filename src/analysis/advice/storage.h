#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "analysis/waiting/data_use.h"

namespace memprof::analysis {

/// Where some data comes from, in terms that hold in another run of the program.
struct Storage {
  enum class Kind : uint8_t { kUnknown, kHeap, kMapping, kGlobal };

  Kind kind = Kind::kUnknown;
  uint64_t least_bytes = 0;  ///< Of the blocks that samples touched, or of the variable.
  uint64_t most_bytes = 0;

  // For blocks:
  /// Each is the calls from the allocator up to the site's own, in their modules' addresses.
  std::set<std::vector<uint64_t>> stacks;
  Frame site;
  std::string type;     ///< Empty if it is not known.
  uint64_t blocks = 0;  ///< Over the whole run.
  uint64_t bytes = 0;

  // For a global:
  std::string module;
  uint64_t address = 0;

  static Storage of(const DataUse& data);
  /// Takes in the blocks of another site.
  void add(const Storage& other);
  bool has_blocks() const { return kind == Kind::kHeap || kind == Kind::kMapping; }
};

}  // namespace memprof::analysis

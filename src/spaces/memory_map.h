#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "base/hash.h"
#include "model/names.h"
#include "spaces/region.h"

namespace memprof::spaces {

/// A mapping with what the caller knows of its file.
struct KnownMapping {
  const Mapping& mapping;
  uint32_t number = 0;  ///< Becomes Region::mapping.
  uint32_t module = kNoModule;
  std::span<const Segment> segments;  ///< Empty if the binary is not at hand.
};

/// One process's address space at one moment.
class MemoryMap {
 public:
  /// Applies a mapping, and returns the regions whose meaning it changed. That leaves out the
  /// anonymous neighbours with which the kernel merged it.
  std::vector<Region> map(const KnownMapping& file);

  /// Null where nothing is mapped. Adjacent anonymous mappings are one region, as in the kernel.
  const Region* find(uint64_t address) const;
  size_t size() const { return regions_.size(); }

 private:
  /// Where a module's .bss may lie, in its own addresses.
  struct ZeroFill {
    uint64_t start = 0;
    uint64_t end = 0;
  };

  static ZeroFill zero_fill_of(std::span<const Segment> segments);
  uint64_t load_bias(const KnownMapping& file) const;
  /// Where the .bss that starts an anonymous mapping ends; the mapping's start if there is none.
  uint64_t bss_end(const Mapping& mapping) const;
  /// An anonymous region without what was part of the same allocations before.
  Region new_part(Region region) const;
  void replace(const Region& region);

  std::map<uint64_t, Region> regions_;      ///< By their ends.
  HashMap<uint32_t, ZeroFill> zero_fills_;  ///< By module.
  uint64_t latest_end_ = 0;
  Region program_code_;  ///< The program is the first file that is mapped.
  bool has_mapped_file_ = false;
};

/// The address spaces of all processes at one moment.
class ProcessTable {
 public:
  void apply(const TaskEvent& task);
  std::vector<Region> map(const KnownMapping& file);
  /// Frees a process that will not be asked about again.
  void forget(uint32_t pid);
  /// Once that many regions have been copied, a process that changes a shared map starts from an
  /// empty one. Otherwise children and mappings would cost their product.
  void limit_copies(size_t regions) { copy_credit_ = regions; }

  const Region* find(uint32_t pid, uint64_t address) const;

 private:
  /// A forked child shares its parent's map until either changes it.
  HashMap<uint32_t, std::shared_ptr<MemoryMap>> maps_;
  size_t copy_credit_ = SIZE_MAX / 2;
};

}  // namespace memprof::spaces

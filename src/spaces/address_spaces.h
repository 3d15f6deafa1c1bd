#pragma once

#include <string>
#include <vector>

#include "base/hash.h"
#include "model/recording.h"
#include "spaces/range_history.h"
#include "spaces/region.h"

namespace memprof::spaces {

/// A region of a recording. Region::module indexes Names::modules, and Region::mapping indexes
/// Metadata::mappings.
struct NamedRegion : Region {
  uint32_t name = 0;     ///< For AddressSpaces::text; equal names have equal numbers.
  uint32_t ordinal = 0;  ///< Of an anonymous region, among those of its program.
};

/// The address spaces and thread names of a recording, through time. It never changes once built,
/// so threads may share it, each with a Locator of its own.
class AddressSpaces {
 public:
  explicit AddressSpaces(const Metadata& metadata);

  const std::string& text(uint32_t name) const { return texts_[name]; }
  const NamedRegion& region(uint32_t index) const { return regions_[index]; }
  const NamedRegion& nowhere() const { return regions_[kNowhere]; }
  uint32_t index_of(const NamedRegion& region) const {
    return static_cast<uint32_t>(&region - regions_.data());
  }

  /// The number of the thread's name at that moment, or that of "[unknown]".
  uint32_t thread_name(uint32_t pid, uint32_t tid, uint64_t time_ns) const;

 private:
  friend class Locator;
  class Builder;

  /// The first regions stand for no mapping at all, and for the kernel outside its image.
  static constexpr uint32_t kNowhere = 0;
  static constexpr uint32_t kKernelAtLarge = 1;
  /// The first spaces are an empty one, and the kernel's.
  static constexpr uint32_t kEmptySpace = 0;
  static constexpr uint32_t kKernelSpace = 1;

  /// A process from one fork or exec to the next.
  struct Space {
    RangeHistory ranges;
    uint32_t generation = 0;
    uint32_t parent = kEmptySpace;  ///< What it has not mapped itself is as in the parent...
    uint64_t forked_ns = 0;         ///< ...at this moment.
  };
  struct Change {
    uint64_t time_ns;
    uint32_t value;
  };
  using Timeline = HashMap<uint32_t, std::vector<Change>>;

  static RangeHistory::Answer value_at(const Timeline& timeline, uint32_t key, uint64_t time_ns);

  std::vector<std::string> texts_;
  std::vector<NamedRegion> regions_;
  std::vector<Space> spaces_;
  Timeline spaces_by_pid_;
  Timeline names_by_tid_;
};

/// Looks addresses up, and remembers recent answers.
class Locator {
 public:
  explicit Locator(const AddressSpaces& spaces) : spaces_(spaces) {}

  /// A region of kind kUnmapped if there was none. `kernel_mode` matters to 32-bit kernels only.
  const NamedRegion& find(uint32_t pid, uint64_t time_ns, uint64_t address, bool kernel_mode) {
    Patch& patch =
        patches_[((address >> kPatchBits) + (uint64_t{pid} << 32)) * 0x9e3779b97f4a7c15 >> 52];
    if (patch.pid == pid && patch.covers(time_ns, address)) [[likely]] {
      return spaces_.regions_[patch.region];
    }
    return search(pid, time_ns, address, kernel_mode, patch);
  }

  /// Tells apart the programs that had one pid, and is the same for the threads of one.
  uint32_t space_of(uint32_t pid, uint64_t time_ns) { return space_memo(pid, time_ns).value; }

 private:
  struct Memo {
    uint64_t key = 0;
    uint64_t from_ns = 0;
    uint64_t length_ns = 0;
    uint32_t value = 0;

    bool answers(uint64_t wanted, uint64_t time_ns) const {
      return key == wanted && time_ns - from_ns < length_ns;
    }
  };

  /// Addresses and moments of one process that all have one region.
  struct Patch {
    uint64_t first = 0;
    uint64_t last = UINT64_MAX;
    uint64_t from_ns = 0;
    uint64_t until_ns = 0;
    uint32_t pid = 0;
    uint32_t region = 0;

    bool covers(uint64_t time_ns, uint64_t address) const {
      return address - first <= last - first && time_ns - from_ns < until_ns - from_ns;
    }
  };
  /// Addresses that agree above these bits share a place among the patches.
  static constexpr unsigned kPatchBits = 18;

  const Memo& space_memo(uint32_t pid, uint64_t time_ns);
  const NamedRegion& search(uint32_t pid, uint64_t time_ns, uint64_t address, bool kernel_mode,
                            Patch& remembered);
  /// Narrows `patch` to where the answer holds.
  uint32_t region_in(uint32_t space, uint64_t time_ns, uint64_t address, Patch& patch);

  const AddressSpaces& spaces_;
  std::vector<Memo> space_memos_ = std::vector<Memo>(1 << 10);
  std::vector<Patch> patches_ = std::vector<Patch>(1 << 12);
  std::vector<Memo> region_memos_ = std::vector<Memo>(1 << 14);
};

}  // namespace memprof::spaces

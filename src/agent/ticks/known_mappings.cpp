#include "agent/ticks/known_mappings.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "agent/core/agent.h"
#include "agent/core/maps.h"
#include "agent/ticks/system.h"
#include "base/clock.h"

namespace memprof::agent::sampling {
namespace {

constexpr size_t kFirstCapacity = 1 << 10;
/// The kernel's usual limit is a little lower.
constexpr size_t kMaxMappings = 1 << 16;
/// Changes that no address gives away are noticed after this long.
constexpr uint64_t kRefreshNs = 200 * kMillisecondNs;
/// Reading the list may take a fiftieth of the time, after a start of this much.
constexpr uint64_t kReadingShare = 50;
constexpr uint64_t kReadingAllowanceNs = 5 * kMillisecondNs;

struct KnownMapping {
  uint64_t start;
  uint64_t end;
  uint64_t identity;  ///< 0 once it is out of date.
  bool executable;
};

class MappingList {
 public:
  bool lacks(uint64_t address, bool as_code) const {
    const auto found = first_after(address);
    return found == known_.end() || found->start > address || found->identity == 0 ||
           (as_code && !found->executable);
  }

  void forget(uint64_t start, uint64_t end) {
    for (auto it = first_after(start); it != known_.end() && it->start < end; ++it)
      it->identity = 0;
  }

  bool is_old(uint64_t now_ns) const {
    return now_ns > read_ns_ + kRefreshNs || ::sbrk(0) != break_;
  }
  bool may_read(uint64_t now_ns) const {
    return paid_until_ns_ <= now_ns + kReadingAllowanceNs * kReadingShare;
  }

  void read(uint64_t time_ns) {
    read_ns_ = monotonic_ns();
    break_ = ::sbrk(0);
    size_t capacity = std::max(capacity_, kFirstCapacity);
    while (!read_up_to(capacity, time_ns) && capacity < kMaxMappings) capacity *= 4;
    paid_until_ns_ =
        std::max(paid_until_ns_, read_ns_) + (monotonic_ns() - read_ns_) * kReadingShare;
  }

  void release() {
    if (storage_ != nullptr) unmap_private(storage_, bytes_for(capacity_));
    *this = {};
  }

 private:
  static size_t bytes_for(size_t capacity) { return 2 * capacity * sizeof(KnownMapping); }

  /// False if there are more mappings than that.
  bool read_up_to(size_t capacity, uint64_t time_ns) {
    if (capacity != capacity_) {
      auto* larger = static_cast<KnownMapping*>(map_private(bytes_for(capacity)));
      if (larger == nullptr) return true;
      known_ = {larger, std::ranges::copy(known_, larger).out};
      if (storage_ != nullptr) unmap_private(storage_, bytes_for(capacity_));
      storage_ = larger;
      capacity_ = capacity;
    }
    KnownMapping* fresh = known_.data() == storage_ ? storage_ + capacity : storage_;
    size_t count = 0;
    for_each_mapping([&](wire::MappingMessage mapping, std::string_view path) {
      if (count == capacity) return;
      mapping.time_ns = time_ns;
      fresh[count++] = announce(mapping, path);
    });
    if (count != 0) known_ = {fresh, count};
    return count < capacity;
  }

  std::span<KnownMapping>::iterator first_after(uint64_t address) const {
    return std::ranges::upper_bound(known_, address, {}, &KnownMapping::end);
  }

  KnownMapping announce(const wire::MappingMessage& mapping, std::string_view path) const {
    uint64_t identity = 0;
    for (const uint64_t part : {mapping.start, mapping.end, mapping.file_offset, mapping.inode,
                                mapping.device, uint64_t{mapping.protection}}) {
      identity = (identity ^ identity >> 29 ^ part) * 0x9e3779b97f4a7c15;
    }
    const auto old = first_after(mapping.start);
    const bool told = old != known_.end() && old->identity == identity;
    if (!told && !send(wire::kMappingMessage, std::as_bytes(std::span(&mapping, 1)),
                       std::as_bytes(std::span(path)))) {
      identity = 0;
    }
    return {mapping.start, mapping.end, identity, (mapping.protection & PROT_EXEC) != 0};
  }

  KnownMapping* storage_ = nullptr;  ///< Room for two lists, which take turns.
  size_t capacity_ = 0;
  std::span<KnownMapping> known_;
  void* break_ = nullptr;
  uint64_t read_ns_ = 0;
  uint64_t paid_until_ns_ = 0;
};

constinit MappingList mapping_list;
constinit std::atomic<bool> list_in_use = false;
constinit std::atomic<bool> list_missed_a_change = false;

/// The holder may be the very code that the caller interrupted, so the wait is short.
bool take_list() {
  constexpr unsigned kAttempts = 34;
  for (unsigned attempt = 0; list_in_use.exchange(true); ++attempt) {
    if (attempt == kAttempts) return false;
    back_off(attempt);
  }
  if (list_missed_a_change.exchange(false)) mapping_list.forget(0, UINT64_MAX);
  return true;
}

bool is_mapped(uint64_t address) {
  constexpr uint64_t kLowest = 1 << 16;
  constexpr uint64_t kBeyondUserSpace = uint64_t{1} << 48;
  if (address < kLowest || address >= kBeyondUserSpace) return false;
  unsigned char resident = 0;
  return system_call(SYS_mincore, address - address % arch::page_bytes(), 1, &resident) == 0;
}

}  // namespace

void announce_mappings(std::span<const uint64_t> code, std::span<const uint64_t> data,
                       uint64_t time_ns) {
  if (!take_list()) return;
  const auto lacks_any = [](std::span<const uint64_t> addresses, bool as_code) {
    return std::ranges::any_of(addresses, [&](uint64_t address) {
      return mapping_list.lacks(address, as_code) && is_mapped(address);
    });
  };
  if (mapping_list.may_read(time_ns) && ((!data.empty() && mapping_list.is_old(time_ns)) ||
                                         lacks_any(code, true) || lacks_any(data, false))) {
    mapping_list.read(time_ns);
  }
  list_in_use = false;
}

void forget_mappings(uint64_t start, uint64_t end) {
  if (!take_list()) {
    list_missed_a_change = true;
    return;
  }
  mapping_list.forget(start, end);
  list_in_use = false;
}

void release_known_mappings() {
  if (!take_list()) return;
  mapping_list.release();
  list_in_use = false;
}

void reset_known_mappings() {
  if (list_in_use.exchange(false)) mapping_list = {};
}

}  // namespace memprof::agent::sampling

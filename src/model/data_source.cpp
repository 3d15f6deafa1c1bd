#include "model/data_source.h"

#include <array>
#include <span>
#include <string_view>

namespace memprof {
namespace {

using Words = std::span<const std::string_view>;

// The level and TLB fields start alike: N/A, hit, miss, and then a flag for each place.
constexpr uint64_t kNotAvailable = 1;
constexpr uint64_t kHit = 2;
constexpr uint64_t kMiss = 4;
constexpr int kFirstPlace = 3;

constexpr uint64_t kLevelL2 = 0x20;
constexpr uint64_t kLevelL3 = 0x40;
constexpr uint64_t kLevelRemoteRam = 0x300;
constexpr uint64_t kLevelRemoteCache = 0xc00;
constexpr uint64_t kSnoopHitm = 0x10;
constexpr uint64_t kSnoopPeer = 0x40;

constexpr uint64_t bit_field(uint64_t bits, int shift, int width) {
  return bits >> shift & ((1ULL << width) - 1);
}

/// Where the access was served. Kernels fill the old flags, the newer number, or both.
struct Level {
  explicit Level(uint64_t bits)
      : flags(bit_field(bits, 5, 14)),
        number(bit_field(bits, 33, 4)),
        remote(bit_field(bits, 37, 1) != 0),
        hops(bit_field(bits, 43, 3)) {}

  bool numbered() const { return number != 0 && number != 15; }
  bool hit_in(uint64_t places) const { return (flags & kHit) != 0 && (flags & places) != 0; }
  bool far_cache() const { return (flags & kLevelRemoteCache) != 0 || (remote && hops == 0); }

  uint64_t flags;
  uint64_t number;
  bool remote;
  uint64_t hops;
};

uint64_t snoop_flags(uint64_t bits) {
  return bit_field(bits, 19, 5) | bit_field(bits, 38, 2) << 5;
}

std::string flag_words(uint64_t flags, Words words, std::string_view separator = " or ") {
  std::string text;
  for (size_t i = 0; i < words.size(); ++i) {
    if ((flags >> i & 1) == 0) continue;
    if (!text.empty()) text += separator;
    text += words[i];
  }
  return text;
}

std::string or_unknown(const std::string& text) {
  return text.empty() ? "N/A" : text;
}

std::string with_outcome(const std::string& place, uint64_t flags) {
  if (place.empty()) return "N/A";
  if ((flags & kHit) != 0) return place + " hit";
  return (flags & kMiss) != 0 ? place + " miss" : place;
}

}  // namespace

std::optional<bool> DataSource::hit_first_level() const {
  constexpr uint64_t kLevelL1 = 0x08;
  const Level level(bits_);
  if ((level.flags & kMiss) != 0) return false;
  if (level.numbered()) return level.number == 1;
  if ((level.flags & kHit) == 0) return std::nullopt;
  return level.hit_in(kLevelL1);
}

bool DataSource::knows_snoop() const {
  return (snoop_flags(bits_) & ~kNotAvailable) != 0;
}

bool DataSource::local_hitm() const {
  if (!loads() || (snoop_flags(bits_) & kSnoopHitm) == 0) return false;
  const Level level(bits_);
  return level.hit_in(kLevelL3) || ((level.flags & kLevelL3) != 0 && !level.far_cache());
}

bool DataSource::remote_hitm() const {
  return loads() && Level(bits_).far_cache() && (snoop_flags(bits_) & kSnoopHitm) != 0;
}

bool DataSource::peer() const {
  const Level level(bits_);
  return loads() && (snoop_flags(bits_) & kSnoopPeer) != 0 &&
         (level.hit_in(kLevelL2 | kLevelL3) || level.far_cache());
}

bool DataSource::knows_level() const {
  const Level level(bits_);
  return level.numbered() || level.flags >> kFirstPlace != 0;
}

bool DataSource::remote() const {
  const Level level(bits_);
  if (level.hops == 1) return false;  // Another core of the same node.
  return level.remote || (level.flags & (kLevelRemoteRam | kLevelRemoteCache)) != 0;
}

std::string DataSource::operation_label() const {
  static constexpr std::array<std::string_view, 4> kWords = {"LOAD", "STORE", "PFETCH", "EXEC"};
  return or_unknown(flag_words(bit_field(bits_, 1, 4), kWords, "+"));
}

std::string DataSource::level_label() const {
  static constexpr auto kFlagged = std::to_array<std::string_view>(
      {"L1", "LFB/MAB", "L2", "L3", "Local RAM", "Remote RAM (1 hop)", "Remote RAM (2 hops)",
       "Remote Cache (1 hop)", "Remote Cache (2 hops)", "I/O", "Uncached"});
  static constexpr auto kNumbered = std::to_array<std::string_view>(
      {"", "L1", "L2", "L3", "L4", "L2 MHB", "Memory-side Cache", "L0", "Uncached", "CXL", "I/O",
       "Any cache", "LFB/MAB", "RAM", "PMEM"});
  static constexpr std::array<std::string_view, 8> kHops = {
      "", "core, same node ", "node, same socket ", "socket, same board ", "board "};

  const Level level(bits_);
  if (!level.numbered()) {
    return with_outcome(flag_words(level.flags >> kFirstPlace, kFlagged), level.flags);
  }
  std::string place = level.remote ? "Remote " : "";
  place += kHops[level.hops];
  // Before Skylake the kernel numbers remote DRAM as L3, and only the old flag is right.
  place += (level.flags & kLevelRemoteRam) != 0 ? "RAM" : kNumbered[level.number];
  return with_outcome(place, level.flags);
}

std::string DataSource::snoop_label() const {
  static constexpr auto kWords =
      std::to_array<std::string_view>({"N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"});
  return or_unknown(flag_words(snoop_flags(bits_), kWords));
}

std::string DataSource::lock_label() const {
  if (!knows_lock()) return "N/A";
  return locked() ? "Yes" : "No";
}

std::string DataSource::tlb_label() const {
  static constexpr std::array<std::string_view, 7> kWords = {"N/A", "",       "",     "L1",
                                                             "L2",  "Walker", "Fault"};
  const uint64_t flags = bit_field(bits_, 26, 7);
  return with_outcome(flag_words(flags & ~(kHit | kMiss), kWords), flags);
}

std::string DataSource::blocked_label() const {
  static constexpr std::array<std::string_view, 2> kWords = {"Data", "Addr"};
  const uint64_t flags = bit_field(bits_, 40, 3);
  return (flags & kNotAvailable) != 0 ? "N/A" : or_unknown(flag_words(flags >> 1, kWords, " "));
}

}  // namespace memprof

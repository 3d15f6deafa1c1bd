#include "system/calibration.h"

#include "arch/host.h"

#if MEMPROF_HAS_PROBE

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <optional>
#include <random>
#include <sstream>
#include <vector>

#include <fmt/core.h>

#include "base/clock.h"
#include "base/file.h"

namespace memprof::system {
namespace {

struct alignas(arch::line_bytes()) ChainLink {
  const ChainLink* next;
};

/// The time for each step of the best of several walks, since other work can only slow one down.
template <class Prepare, class Walk>
double least_ns(size_t steps, Prepare prepare, Walk walk) {
  constexpr int kWalks = 12;
  uint64_t best_ns = UINT64_MAX;
  for (int turn = 0; turn < kWalks; ++turn) {
    prepare();
    const uint64_t start_ns = monotonic_ns();
    walk();
    best_ns = std::min(best_ns, monotonic_ns() - start_ns);
  }
  return static_cast<double>(best_ns) / static_cast<double>(steps);
}

/// Cache lines linked in a random cycle, which no prefetcher can follow.
class LineChain {
 public:
  /// It uses one line in every `spacing`.
  LineChain(size_t bytes, size_t spacing) : links_(bytes / sizeof(ChainLink)) {
    std::vector<uint32_t> order(links_.size() / spacing);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, std::minstd_rand());
    length_ = order.size();
    for (size_t i = 0; i < length_; ++i) {
      links_[order[i] * spacing].next = &links_[order[(i + 1) % length_] * spacing];
    }
  }

  /// `prepare` precedes each walk.
  template <class Prepare>
  double hop_ns(size_t laps, Prepare prepare) const {
    return least_ns(laps * length_, prepare, [&] {
      const ChainLink* link = links_.data();
      for (size_t hop = 0; hop < laps * length_; ++hop) link = link->next;
      asm volatile("" : : "r"(link) : "memory");
    });
  }

  /// The time for each line, when independent loads take every `step`th and go round until they
  /// have had all.
  double line_ns(size_t step) const {
    constexpr size_t kLeastLoads = 1 << 14;
    const size_t laps = kLeastLoads / links_.size() + 1;
    return least_ns(
        laps * links_.size(), [] {},
        [&] {
          for (size_t round = 0; round < laps * step; ++round) {
#pragma GCC unroll 8
            for (size_t line = round % step; line < links_.size(); line += step) {
              asm volatile("" : : "r"(links_[line].next));
            }
          }
        });
  }

  /// Reads every line, as fast as the prefetcher allows.
  void sweep() const {
    for (const ChainLink& link : links_) asm volatile("" : : "r"(link.next));
  }

  /// The time for each line of a sweep that finds none in a cache. The median of several.
  double cold_line_ns() const {
    std::array<uint64_t, 3> times = {};
    for (uint64_t& time_ns : times) {
      for (const ChainLink& link : links_) arch::flush_line(&link);
      const uint64_t start_ns = monotonic_ns();
      sweep();
      time_ns = monotonic_ns() - start_ns;
    }
    std::ranges::sort(times);
    return static_cast<double>(times[1]) / static_cast<double>(links_.size());
  }

  void flush() const {
    for (const ChainLink& link : links_) {
      if (link.next != nullptr) arch::flush_line(&link);
    }
  }

 private:
  std::vector<ChainLink> links_;
  size_t length_;
};

LevelLatencies measure_levels() {
  constexpr long kKiB = 1024;
  constexpr size_t kSkippedLines = 67;
  const size_t l2_bytes = std::clamp(::sysconf(_SC_LEVEL2_CACHE_SIZE), 256 * kKiB, 4096 * kKiB);
  // Spacing the lines out keeps the prefetcher from fetching one along with its neighbour.
  const LineChain in_l1(8 * kKiB, 1);
  const LineChain in_l2(128 * kKiB, 1);
  const LineChain sparse(2 * l2_bytes, 33);
  const LineChain filler(3 * l2_bytes, 1024);
  // A chain too large for the second level would be slow enough for other tenants to evict it from
  // the third. A short one is pushed there instead.
  const auto push_to_l3 = [&] {
    sparse.sweep();
    filler.sweep();
  };
  LevelLatencies levels = {in_l1.hop_ns(64, [] {}),
                           in_l2.hop_ns(4, [] {}),
                           sparse.hop_ns(1, push_to_l3),
                           sparse.hop_ns(1, [&] { sparse.flush(); }),
                           sparse.cold_line_ns(),
                           in_l2.line_ns(1),
                           filler.line_ns(1),
                           in_l2.line_ns(kSkippedLines),
                           filler.line_ns(kSkippedLines)};
  levels.l2_ns = std::max(levels.l2_ns, levels.l1_ns);
  levels.l3_ns = std::max(levels.l3_ns, levels.l2_ns);
  levels.memory_ns = std::max(levels.memory_ns, levels.l3_ns);
  return levels;
}

/// Empty if the user has no cache folder. Machines may share a home, so the name tells them apart.
std::filesystem::path calibration_path() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  std::filesystem::path folder = cache != nullptr ? cache : "";
  if (!folder.is_absolute() && home != nullptr) folder = std::filesystem::path(home) / ".cache";
  if (!folder.is_absolute()) return {};

  std::array<char, 256> host = {};
  ::gethostname(host.data(), host.size() - 1);
  const std::string machine = fmt::format("{} {} {}", host.data(), ::sysconf(_SC_LEVEL2_CACHE_SIZE),
                                          ::sysconf(_SC_LEVEL3_CACHE_SIZE));
  return folder / "memprof" / fmt::format("levels-{:016x}", std::hash<std::string>{}(machine));
}

std::optional<LevelLatencies> read_calibration(const std::filesystem::path& path) {
  constexpr double kSlowestNs = 10'000;
  std::istringstream text(read_file(path, 256).value_or(""));
  LevelLatencies levels;
  std::string unit;
  text >> levels.l1_ns >> levels.l2_ns >> levels.l3_ns >> levels.memory_ns >>
      levels.memory_line_ns >> levels.l2_sweep_ns >> levels.l3_sweep_ns >> levels.l2_scattered_ns >>
      levels.l3_scattered_ns >> unit;
  const bool sound = unit == "ns" && levels.l1_ns > 0 && levels.memory_line_ns > 0 &&
                     std::ranges::is_sorted(std::array{levels.l1_ns, levels.l2_ns, levels.l3_ns,
                                                       levels.memory_ns, kSlowestNs});
  return sound ? std::optional(levels) : std::nullopt;
}

/// A failure only means measuring again next time.
void keep_calibration(const std::filesystem::path& path, const LevelLatencies& levels) {
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  std::filesystem::remove(path, ignored);
  std::ofstream(path) << fmt::format("{} {} {} {} {} {} {} {} {} ns\n", levels.l1_ns, levels.l2_ns,
                                     levels.l3_ns, levels.memory_ns, levels.memory_line_ns,
                                     levels.l2_sweep_ns, levels.l3_sweep_ns, levels.l2_scattered_ns,
                                     levels.l3_scattered_ns);
}

}  // namespace

LevelLatencies calibrate_latencies() {
  const std::filesystem::path path = calibration_path();
  if (const auto kept = read_calibration(path)) return *kept;
  const LevelLatencies levels = measure_levels();
  if (!path.empty()) keep_calibration(path, levels);
  return levels;
}

}  // namespace memprof::system

#else

memprof::LevelLatencies memprof::system::calibrate_latencies() {
  return {};
}

#endif

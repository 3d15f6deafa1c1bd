#include "analysis/waiting/footprint.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace memprof::analysis {
namespace {

constexpr size_t kLeastVisits = 6;
/// The density around a visit is taken over this many neighbours on a side.
constexpr size_t kDensityNeighbours = 6;
/// Densities within this factor are taken to differ by chance.
constexpr double kComparableDensity = 3;
/// A line that is seen this often is hot by itself, wherever its neighbours are.
constexpr size_t kVisitsOfAHotLine = 3;

/// The lines that each visit stands for, given their lines in ascending order.
std::vector<double> lines_per_visit(std::span<const uint64_t> lines, bool scattered) {
  std::vector<double> spacing(lines.size());
  std::vector<size_t> sparse;
  double seen_once = 0;
  double seen_twice = 0;
  for (size_t i = 0; i < lines.size(); ++i) {
    const size_t repeats = std::ranges::equal_range(lines, lines[i]).size();
    if (repeats >= kVisitsOfAHotLine) {
      spacing[i] = 1 / static_cast<double>(repeats);
      continue;
    }
    // Of the stretches that hold the visit, the shortest does not reach into a distant block.
    const size_t steps = std::min(2 * kDensityNeighbours, lines.size() - 1);
    const auto length = [&](size_t first) {
      first = std::min(first, lines.size() - 1 - steps);
      return static_cast<double>(lines[first + steps] - lines[first] + 1);
    };
    const double around = length(i - std::min(i, steps / 2));
    const double aside = std::min(length(i - std::min(i, steps)), length(i));
    spacing[i] = std::min(around, kComparableDensity * aside) / static_cast<double>(steps);
    sparse.push_back(i);
    (repeats == 1 ? seen_once : seen_twice) += 1 / static_cast<double>(repeats);
  }
  // Between scattered blocks lie lines that are never touched. The lines that were seen twice tell
  // how many there really are (Chao, "Nonparametric estimation of the number of classes in a
  // population", 1984).
  constexpr double kLeastSeenTwice = 4;
  if (!scattered || seen_twice < kLeastSeenTwice) return spacing;
  const double really = seen_once + seen_twice + seen_once * seen_once / (2 * seen_twice);
  for (const size_t i : sparse) {
    spacing[i] = std::min(spacing[i], really / static_cast<double>(sparse.size()));
  }
  return spacing;
}

double bytes_between(const Visit& a, const Visit& b) {
  return static_cast<double>(std::max(a.address, b.address) - std::min(a.address, b.address));
}

}  // namespace

std::vector<double> footprints(std::span<const Visit> visits, uint64_t line_bytes, bool scattered) {
  if (visits.size() < kLeastVisits) return {};
  std::vector<uint64_t> lines;
  for (const Visit& visit : visits) lines.push_back(visit.address / line_bytes);
  std::ranges::sort(lines);
  const std::vector<double> spacing = lines_per_visit(lines, scattered);
  std::vector<double> by_density = spacing;
  std::ranges::sort(by_density);
  std::vector<double> lines_so_far(by_density.size());
  std::partial_sum(by_density.begin(), by_density.end(), lines_so_far.begin());

  std::vector<double> bytes;
  for (size_t i = 0; i < visits.size(); ++i) {
    const size_t place =
        std::ranges::lower_bound(lines, visits[i].address / line_bytes) - lines.begin();
    const auto sparser = std::ranges::upper_bound(by_density, kComparableDensity * spacing[place]);
    const double whole =
        lines_so_far[sparser - by_density.begin() - 1] * static_cast<double>(line_bytes);
    // Work that moves slowly through its data, as a tiled loop does, needs only what is near it.
    const size_t middle = std::clamp<size_t>(i, 1, visits.size() - 2);
    const double near = 4 * std::max({bytes_between(visits[i], visits[middle - 1]),
                                      bytes_between(visits[i], visits[middle]),
                                      bytes_between(visits[i], visits[middle + 1])});
    bytes.push_back(near < whole / 8 ? near : whole);
  }
  return bytes;
}

std::optional<Sweep> find_sweep(std::span<const Visit> visits) {
  constexpr double kSpeedTolerance = 0.35;
  constexpr double kLeastSteadyShare = 0.5;
  if (visits.size() < kLeastVisits) return std::nullopt;
  const auto move = [&](size_t i) {
    return static_cast<int64_t>(visits[i].address - visits[i - 1].address);
  };
  const auto speed = [&](size_t i) {
    const uint64_t time_ns = std::max<uint64_t>(visits[i].time_ns - visits[i - 1].time_ns, 1);
    return static_cast<double>(move(i)) / static_cast<double>(time_ns);
  };
  std::vector<double> speeds;
  for (size_t i = 1; i < visits.size(); ++i) speeds.push_back(speed(i));
  std::ranges::sort(speeds);
  const double usual = speeds[speeds.size() / 2];

  Sweep sweep = {.pace = std::abs(usual)};
  double steady = 0;
  for (size_t i = 1; i < visits.size(); ++i) {
    if (std::abs(speed(i) - usual) >= kSpeedTolerance * sweep.pace) continue;
    ++steady;
    sweep.stride =
        std::gcd(sweep.stride, static_cast<uint64_t>(bytes_between(visits[i], visits[i - 1])));
  }
  if (steady < std::max(kLeastSteadyShare * static_cast<double>(speeds.size()), 4.0)) {
    return std::nullopt;
  }
  const auto [lowest, highest] = std::ranges::minmax(visits, {}, &Visit::address);
  sweep.extent = highest.address - lowest.address;
  return sweep;
}

}  // namespace memprof::analysis

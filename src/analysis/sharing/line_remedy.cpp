#include "analysis/sharing/line_remedy.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

namespace memprof::analysis {
namespace {

std::string data_name(const LineUse& use) {
  if (use.has_member()) return use.field;
  // Without a type, the object may be far more than the bytes in question.
  return use.type.empty() ? fmt::format("at offset {} of this line", use.offset) : use.object;
}

/// The outermost member on the way to `field` that is not on the way to `other`.
std::string_view member_apart(std::string_view field, std::string_view other) {
  const auto shared = std::ranges::mismatch(field, other).in1 - field.begin();
  return field.substr(0, field.find('.', shared));
}

bool mentions_a_lock(const LineUse& use) {
  const auto mentions = [&](std::string_view word) {
    return use.function.find(word) != std::string::npos ||
           use.field.find(word) != std::string::npos;
  };
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"mutex", "spin_lock", "spinlock", "rwlock",
                                              "lll_lock"},
      mentions);
}

bool in_lock_library(const LineUse& use) {
  return use.function.find("pthread_") != std::string::npos ||
         use.function.find("lll_") != std::string::npos;
}

}  // namespace

std::string separation_remedy(const LineUse& writer, const LineUse& victim, uint32_t line_bytes) {
  const auto& [low, high] =
      writer.offset < victim.offset ? std::tie(writer, victim) : std::tie(victim, writer);
  const std::string padding =
      low.has_member() ? fmt::format("declare {} alignas({})", low.type, line_bytes)
                       : fmt::format("wrap it in a struct that is alignas({})", line_bytes);
  if (low.block_serial != 0 && high.block_serial != 0 && low.block_serial != high.block_serial) {
    return fmt::format(
        "Neighbouring heap blocks from {} share this line. Pad each to {} bytes: {}, or use "
        "aligned_alloc.",
        low.object == high.object ? low.object : low.object + " and " + high.object, line_bytes,
        padding);
  }
  if (low.object != high.object) {
    return fmt::format("Give {} and {} a line each: declare both alignas({}).", low.object,
                       high.object, line_bytes);
  }
  if (low.field.empty() || high.field.empty()) {
    return fmt::format(
        "Move the data at offsets {} and {} of this line of {} at least {} bytes apart.",
        low.offset, high.offset, low.object, line_bytes);
  }
  if (low.type == high.type && low.element_offset != high.element_offset) {
    return fmt::format("Threads use neighbouring elements of {}. Pad each element to {} bytes: {}.",
                       low.object, line_bytes, padding);
  }
  if (low.field == high.field) {
    return fmt::format("Threads use neighbouring elements of {}. Pad each element to {} bytes.",
                       data_name(low), line_bytes);
  }
  const std::string_view moved = member_apart(high.field, low.field);
  return fmt::format("Separate {} from {}: declare {} alignas({}).",
                     member_apart(low.field, high.field), moved, moved, line_bytes);
}

std::string contention_remedy(const ContendedLine& line, const LineUse& contended) {
  constexpr size_t kMostPlaces = 3;
  std::vector<const LineUse*> uses;
  for (const LineUse& use : line.uses) uses.push_back(&use);
  std::ranges::stable_sort(uses, std::greater(), &LineUse::seen);

  const bool lock = mentions_a_lock(contended);
  bool atomic = false;
  std::set<uint32_t> threads;
  std::vector<std::string> places;
  for (const LineUse* use : uses) {
    // A lock is taken inside its library, but the data beside it is used by the code that took it.
    if (use->offset != contended.offset && !lock) continue;
    threads.insert(use->tid);
    atomic = atomic || use->locked;
    const std::string& place = in_lock_library(*use) ? use->caller : use->function;
    if (!place.empty() && places.size() < kMostPlaces && std::ranges::count(places, place) == 0) {
      places.push_back(place);
    }
  }
  const std::string where = places.empty() ? " (record with -g to see where)"
                                           : fmt::format(", in {}", fmt::join(places, " and "));
  if (lock) {
    return fmt::format(
        "{} threads take the lock {}{}. Take it less often, or split what it guards.",
        threads.size(), data_name(contended), where);
  }
  return fmt::format(
      "{} threads use {}{}{}. Padding cannot help that: write it less often, or give each thread "
      "its own and combine them.",
      threads.size(), atomic ? "the atomic " : "the data ", data_name(contended), where);
}

}  // namespace memprof::analysis

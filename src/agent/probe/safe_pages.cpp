#include "agent/probe/safe_pages.h"

#include <sys/stat.h>

#include <algorithm>
#include <atomic>

#include "agent/core/agent.h"
#include "agent/ticks/system.h"

namespace memprof::agent::sampling {
namespace {

struct ForbiddenRange {
  std::atomic<uint64_t> start;
  std::atomic<uint64_t> end;  ///< 0 if the slot is free.
};

MEMPROF_LARGE constinit std::array<ForbiddenRange, 256> forbidden_ranges = {};
/// The slots that were ever used. Beyond their number, every page is forbidden.
constinit std::atomic<size_t> forbidden_slots = 0;

/// Whether mincore tells the truth about a mapping of `fd`. It claims that all of another user's
/// file is in memory, and a device may count a read as a command.
bool residence_is_known(int fd) {
  struct stat status = {};
  if (system_call(SYS_fstat, fd, &status) != 0 || !S_ISREG(status.st_mode)) return false;
  const long user = system_call(SYS_geteuid);
  return user == 0 || user == status.st_uid;
}

void forbid(uint64_t start, uint64_t end) {
  size_t slot = 0;
  for (; slot < forbidden_ranges.size(); ++slot) {
    uint64_t free = 0;
    if (!forbidden_ranges[slot].end.compare_exchange_strong(free, end)) continue;
    forbidden_ranges[slot].start = start;
    break;
  }
  size_t used = forbidden_slots;
  while (used <= slot && !forbidden_slots.compare_exchange_weak(used, slot + 1)) {
  }
}

bool is_forbidden(uint64_t start, uint64_t end) {
  const size_t used = forbidden_slots;
  return used > forbidden_ranges.size() ||
         std::any_of(
             forbidden_ranges.begin(), forbidden_ranges.begin() + used,
             [&](const ForbiddenRange& range) { return range.start < end && start < range.end; });
}

}  // namespace

void note_file_mapping(uint64_t start, uint64_t end, int fd) {
  const size_t used = std::min(forbidden_slots.load(), forbidden_ranges.size());
  for (size_t slot = 0; slot < used; ++slot) {
    ForbiddenRange& range = forbidden_ranges[slot];
    if (range.start < start || range.end > end || range.end == 0) continue;
    range.start = 0;
    range.end = 0;
  }
  if (fd >= 0 && !residence_is_known(fd)) forbid(start, end);
}

void SafePages::ask(Stretch& stretch, uint64_t page) {
  const auto ask_for = [&](uint64_t first, uint64_t last) {
    const uint64_t from = (stretch.number * kStretchPages + first) * arch::page_bytes();
    const uint64_t bytes = (last - first) * arch::page_bytes();
    if (stretch.answers[page] != kNotAsked || is_forbidden(from, from + bytes)) return;
    system_call(SYS_mincore, from, bytes, &stretch.answers[first]);
  };
  // A system call for every page would slow a scan, and make the prefetcher lose its stride. So a
  // second visit asks for the whole stretch. The kernel answers as far as the first hole.
  if (++stretch.questions == 2) ask_for(0, stretch.answers.size());
  if (stretch.questions >= 2) ask_for(page, stretch.answers.size());
  ask_for(page, page + 1);
  if (stretch.answers[page] == kNotAsked) stretch.answers[page] = 0;
}

}  // namespace memprof::agent::sampling

#include "cli/doctor_workload.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <ctime>
#include <functional>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace memprof::cli {
namespace {

/// As long as the longest cache line.
struct alignas(128) WorkloadLine {
  const volatile WorkloadLine* next;
  uint64_t word;
};

/// It lasts as long as the process.
template <class Item>
Item* map_named(const char* name, size_t count) {
  const size_t bytes = count * sizeof(Item);
  const Fd memory(::memfd_create(name, MFD_CLOEXEC));
  void* area = MAP_FAILED;
  if (memory && ::ftruncate(memory.get(), static_cast<off_t>(bytes)) == 0) {
    area = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  }
  if (area == MAP_FAILED)
    fail("cannot map {}: {}; free some memory", format_bytes(bytes), errno_text());
  return static_cast<Item*>(area);
}

std::jthread start_part(const WorkloadPart& part, std::function<void()> work) {
  return std::jthread([name = part.thread, work = std::move(work)] {
    ::pthread_setname_np(::pthread_self(), name);
    work();
  });
}

void repeat_part(const WorkloadPart& part, int milliseconds, const std::function<void()>& round) {
  start_part(part, [&] {
    const clock_t end = std::clock() + CLOCKS_PER_SEC / 1000 * milliseconds;
    while (std::clock() < end) round();
  });
}

/// A generator of full period, so it visits every line, in an order that no prefetcher follows.
constexpr size_t line_after(size_t line, size_t lines) {
  return (line * 1664525 + 1013904223) & (lines - 1);
}

void link_lines(WorkloadLine* lines, size_t count) {
  for (size_t i = 0; i < count; ++i) lines[i].next = &lines[line_after(i, count)];
}

void chase_lines(const WorkloadPart& part, int milliseconds, const volatile WorkloadLine* start) {
  repeat_part(part, milliseconds, [&start] {
    const volatile WorkloadLine* line = start;
    for (int step = 0; step < 100'000; ++step) line = line->next;
    start = line;
  });
}

/// Goes on until the threads have run at the same time for long enough, however busy the CPUs are.
void count_side_by_side() {
  constexpr uint64_t kTogetherNs = 400 * kMillisecondNs;
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2) return;
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  auto* counters = map_named<uint64_t>(kCounting.mapping, 2);
  std::array<std::atomic<uint64_t>, 2> rounds = {};
  std::atomic<uint64_t> together_ns = 0;
  const uint64_t deadline_ns = monotonic_ns() + 10 * kSecondNs;
  const auto count = [&](size_t own) {
    // The first and the last CPU are the least likely to be one core.
    cpu_set_t one = {};
    CPU_SET(own == 0 ? cpus.front() : cpus.back(), &one);
    ::sched_setaffinity(0, sizeof one, &one);
    for (uint64_t now_ns = 0; together_ns < 2 * kTogetherNs && now_ns < deadline_ns;
         ++rounds[own]) {
      const uint64_t others = rounds[1 - own];
      const uint64_t began_ns = monotonic_ns();
      for (int step = 0; step < 5000; ++step)
        __atomic_fetch_add(&counters[own], 1, __ATOMIC_RELAXED);
      now_ns = monotonic_ns();
      if (rounds[1 - own] != others && now_ns - began_ns < kMillisecondNs)
        together_ns += now_ns - began_ns;
    }
  };
  const std::jthread first = start_part(kCounting, [&] { count(0); });
  const std::jthread second = start_part(kCounting, [&] { count(1); });
}

}  // namespace

void run_self_test_workload() {
  constexpr size_t kFarLines = 1 << 19;
  constexpr size_t kNearLines = 1 << 6;
  constexpr size_t kSlots = 1 << 17;
  auto* far = map_named<WorkloadLine>(kFarChase.mapping, kFarLines);
  auto* near = map_named<WorkloadLine>(kNearChase.mapping, kNearLines);
  volatile WorkloadLine* slots = map_named<WorkloadLine>(kScatter.mapping, kSlots);
  start_part(kFilling, [&] { link_lines(far, kFarLines); });
  link_lines(near, kNearLines);

  chase_lines(kNearChase, 150, near);
  repeat_part(kScatter, 400, [slots] {
    for (size_t step = 0, slot = 0; step < kSlots; ++step, slot = line_after(slot, kSlots))
      slots[slot].word = step;
  });
  count_side_by_side();
  // Last, because the timer finds its addresses only once the recorder has read this program.
  chase_lines(kFarChase, 750, far);
}

}  // namespace memprof::cli

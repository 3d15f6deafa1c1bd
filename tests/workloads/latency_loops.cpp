// Loops whose loads have latencies that are known, or that the loop measures for itself.
// usage: latency_loops chase|gather|hash|scan|stride|mixed|shared|pair KIB MILLISECONDS
// It prints the CPU nanoseconds that a step took, and then the share of the time that it had no
// CPU. With NAP set, it sleeps for a moment after each millisecond. The scheduler then seldom takes
// its CPU away, however busy the machine is.

#include <signal.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string_view>
#include <utility>

// Each is an object of its own in a report. Pages that a run does not use are never touched.
alignas(4096) uint64_t big_table[(512 << 20) / 8];
alignas(4096) uint64_t small_table[512];

namespace {

constexpr uint64_t kSteps = 1 << 16;
constexpr uint64_t kLineWords = 8;

uint64_t mask;  // The words of big_table that are in use, less one.
uint64_t position;

double clock_ns(clockid_t clock = CLOCK_THREAD_CPUTIME_ID) {
  timespec now = {};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

void nap(int = 0) {
  const timespec pause = {0, 500'000};
  nanosleep(&pause, nullptr);
  ualarm(1000, 0);
}

uint64_t scramble(uint64_t value) {
  value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
  return (value ^ value >> 29) * 0xbf58476d1ce4e5b9 >> 24;
}

/// Links the lines of big_table in one random cycle.
void link_lines() {
  const uint64_t lines = (mask + 1) / kLineWords;
  for (uint64_t i = 0; i < lines; ++i) {
    big_table[i * kLineWords] = reinterpret_cast<uint64_t>(&big_table[i * kLineWords]);
  }
  for (uint64_t i = lines - 1; i > 0; --i) {
    std::swap(big_table[i * kLineWords], big_table[scramble(i) % i * kLineWords]);
  }
  position = big_table[0];
}

}  // namespace

#define LOOP extern "C" [[gnu::noinline, gnu::weak]] uint64_t

LOOP chase() {
  uint64_t link = position;
  for (uint64_t i = 0; i < kSteps; ++i) link = *reinterpret_cast<const uint64_t*>(link);
  return position = link;
}

LOOP gather() {
  uint64_t sum = 0;
  for (uint64_t i = position, end = i + kSteps; i < end; ++i) sum += big_table[scramble(i) & mask];
  position += kSteps;
  return sum;
}

/// Linear probing, where each key depends on the slot found before.
LOOP hash() {
  uint64_t key = position;
  for (uint64_t i = 0; i < kSteps; ++i) {
    uint64_t slot = scramble(key + i) & mask;
    while (big_table[slot] % 4 == 0) slot = (slot + 1) & mask;
    key += big_table[slot];
  }
  return position = key;
}

/// Both lines of a record are asked for at once, and the next address needs the second.
LOOP pair() {
  uint64_t key = position;
  for (uint64_t i = 0; i < kSteps; ++i) {
    const volatile uint64_t* record = &big_table[scramble(key + i) & mask & -(2 * kLineWords)];
    static_cast<void>(record[0]);
    key += record[kLineWords];
  }
  return position = key;
}

LOOP scan() {
  uint64_t sum = 0;
  for (uint64_t i = position, end = i + kSteps; i < end; ++i) sum += big_table[i & mask];
  position += kSteps;
  return sum;
}

/// Each address depends on the last value, whose top bit is 0, so a step takes one latency.
LOOP stride() {
  static const char* const given = std::getenv("STRIDE_BYTES");
  const uint64_t words = given != nullptr ? std::strtoull(given, nullptr, 10) / 8 : kLineWords;
  uint64_t at = position;
  for (uint64_t i = 0; i < kSteps; ++i) at += words + (big_table[at & mask] >> 63);
  return position = at;
}

/// Most of the reads are of the small table, so that it too gets samples.
LOOP mixed() {
  uint64_t key = position;
  for (uint64_t i = 0; i < kSteps; ++i) {
    key += big_table[scramble(key + i) & mask];
    for (int j = 0; j < 16; ++j) key += small_table[key % 512];
  }
  return position = key;
}

LOOP read_table(const uint64_t* table, uint64_t index) {
  return table[index] + index;
}

/// The same through one instruction.
LOOP shared() {
  uint64_t key = position;
  for (uint64_t i = 0; i < kSteps; ++i) {
    key += read_table(big_table, scramble(key + i) & mask);
    for (int j = 0; j < 16; ++j) key += read_table(small_table, key % 512);
  }
  return position = key;
}

int main(int argc, char** argv) {
  const std::pair<std::string_view, uint64_t (*)()> loops[] = {
      {"chase", chase},   {"gather", gather}, {"hash", hash},     {"scan", scan},
      {"stride", stride}, {"mixed", mixed},   {"shared", shared}, {"pair", pair}};
  for (const auto& [name, loop] : loops) {
    if (argc != 4 || name != argv[1]) continue;
    mask = std::strtoull(argv[2], nullptr, 10) * 1024 / 8 - 1;
    if (mask >= std::size(big_table)) break;
    for (uint64_t i = 0; i < std::size(small_table); ++i) small_table[i] = scramble(i);
    if (loop == chase) {
      link_lines();
    } else {
      for (uint64_t i = 0; i <= mask; ++i) big_table[i] = scramble(i);
    }

    if (std::getenv("NAP") != nullptr) {
      signal(SIGALRM, nap);
      nap();
    }
    const double start_ns = clock_ns();
    const double wall_start_ns = clock_ns(CLOCK_MONOTONIC);
    double steps = 0;
    for (; clock_ns() - start_ns < std::strtod(argv[3], nullptr) * 1e6; steps += kSteps) loop();
    const double used_ns = clock_ns() - start_ns;
    std::printf("%.2f\n%.2f\n", used_ns / steps,
                1 - used_ns / (clock_ns(CLOCK_MONOTONIC) - wall_start_ns));
    return 0;
  }
  std::fputs(
      "usage: latency_loops chase|gather|hash|scan|stride|mixed|shared|pair KIB MILLISECONDS\n",
      stderr);
  return 2;
}

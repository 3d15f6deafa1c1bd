#include "agent/sampling/timed_memory.h"

#ifdef __x86_64__

#include <algorithm>
#include <cstring>

// 64 copies, 32 bytes apart, of a function that times a load of the byte at its argument. Each of
// the program's loads has one, so that a prefetcher that follows strides by instruction sees them.
extern "C" uint32_t memprof_stopwatches(uint64_t address);
asm(R"(
    .pushsection .text
    .balign 64
    .type memprof_stopwatches, @function
memprof_stopwatches:
    .cfi_startproc
    .rept 64
    endbr64
    lfence
    rdtsc
    mov %eax, %esi
    lfence
    movzbl (%rdi), %ecx
    lfence
    rdtsc
    sub %esi, %eax
    ret
    .balign 32
    .endr
    .cfi_endproc
    .size memprof_stopwatches, . - memprof_stopwatches
    .popsection
)");

namespace memprof::agent::sampling {
namespace {

constexpr uint64_t kLineBytes = 64;
constexpr uint32_t kTimingsPerInstruction = 32;
/// Readings up to this far above a hit's are those of a line that was at hand.
constexpr float kNearCycles = 40;
constexpr float kMissCycles = 120;
/// An instruction that has missed this often is beyond what the core fetched for it.
constexpr uint32_t kMissesOutOfReach = 4;

uint32_t time_load(uint64_t ip, uint64_t address) {
  const uintptr_t first = reinterpret_cast<uintptr_t>(&memprof_stopwatches);
  return reinterpret_cast<decltype(&memprof_stopwatches)>(first + ip % 64 * 32)(address);
}

float time_hits() {
  std::array<uint32_t, 33> readings = {};
  for (uint32_t& reading : readings) reading = time_load(0, reinterpret_cast<uint64_t>(&reading));
  // The counter may move in steps longer than a hit, so it takes a mean: one without interrupts.
  const uint32_t limit = 2 * std::ranges::min(readings) + 32;
  float sum = 0;
  float count = 0;
  for (const uint32_t reading : std::span(readings).subspan(1)) {
    if (reading > limit) continue;
    sum += static_cast<float>(reading);
    ++count;
  }
  return sum / std::max(count, 1.0F);
}

}  // namespace

template <size_t Size>
TimedMemory::Tally& TimedMemory::tally_of(std::array<Tally, Size>& table, uint64_t key) {
  const uint64_t hash = (key + (uint64_t{run_} << 48)) * 0x9e3779b97f4a7c15;
  const auto tag = static_cast<uint32_t>(hash >> 32);
  Tally& tally = table[(key * 0xbf58476d1ce4e5b9 >> 40) % Size];
  if (tally.tag != tag) tally = {tag, 0};
  return tally;
}

void TimedMemory::begin_run(bool timing) {
  pages_.begin_run();
  timing_ = timing;
  ++run_;
  step_ = 0;
  last_timed_step_ = kWindow;
  load_count_ = 0;
  if (timing) hit_cycles_ = time_hits();
}

bool TimedMemory::fetch(uint64_t address, void* out, size_t size) {
  if (!pages_.contains(address)) return false;
  std::memcpy(out, reinterpret_cast<const void*>(address), size);
  return true;
}

bool TimedMemory::load(uint64_t ip, uint64_t address, void* out, size_t size) {
  if (!pages_.contains(address) || !pages_.contains(address + size - 1)) return false;
  if (timing_) measure(ip, address);
  // On a mispredicted path above, the copy would fetch the line before it is timed.
  __builtin_ia32_lfence();
  std::memcpy(out, reinterpret_cast<const void*>(address), size);
  return true;
}

void TimedMemory::measure(uint64_t ip, uint64_t address) {
  uint32_t& arrival = tally_of(arrivals_, address / kLineBytes).count;
  const bool first = arrival == 0;
  if (step_ < arrival) return;
  if (first) arrival = step_ + kWindow;
  // It counts the instruction's misses within the window, and then its timings.
  uint32_t& progress = tally_of(progress_, ip).count;
  if (step_ >= kWindow) progress = std::max(progress, kMissesOutOfReach);
  const bool wanted =
      progress < kMissesOutOfReach + kTimingsPerInstruction && load_count_ < loads_.size();
  if (!wanted && !first) return;

  // Even a line whose time is not wanted is read this way, for the prefetcher's sake.
  const uint32_t cycles = time_load(ip, address);
  const float extra_cycles = static_cast<float>(cycles) - hit_cycles_;
  if (extra_cycles < kNearCycles) arrival = step_;
  if (progress < kMissesOutOfReach) {
    if (extra_cycles > kMissCycles) ++progress;
  } else if (wanted) {
    ++progress;
    loads_[load_count_++] = {ip, address, cycles};
    last_timed_step_ = std::max(step_, kWindow);
  }
}

void TimedMemory::touch(uint64_t address) {
  if (!timing_) return;
  uint32_t& arrival = tally_of(arrivals_, address / kLineBytes).count;
  if (arrival != 0) return;
  arrival = step_ + kWindow;
  if (pages_.contains(address)) __builtin_prefetch(reinterpret_cast<const void*>(address));
}

}  // namespace memprof::agent::sampling

#endif

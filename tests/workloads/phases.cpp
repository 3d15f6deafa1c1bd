// Four phases with different data, each of which prints the CPU time that it took.
// usage: phases [MILLISECONDS A PHASE]

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>

constexpr uint32_t kWords = 1 << 23;

std::array<uint64_t, kWords> gather_table;
std::array<const void*, kWords> chase_links;
std::array<uint64_t, kWords> store_target;
volatile uint64_t phase_result;

namespace {

constexpr int kStepsPerRound = 1 << 15;

double cpu_seconds() {
  timespec now = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

/// Visits every index once before it repeats.
uint64_t next_index(uint64_t index) {
  return (index * 1664525 + 1013904223) % kWords;
}

}  // namespace

[[gnu::noinline]] uint64_t gather(uint64_t index) {
  uint64_t sum = 0;
  for (int i = 0; i < kStepsPerRound; ++i) sum += gather_table[index = next_index(index + sum)];
  return index + sum;
}

[[gnu::noinline]] uint64_t chase(uint64_t index) {
  const void* const* link = &chase_links[index];
  for (int i = 0; i < kStepsPerRound; ++i) link = static_cast<const void* const*>(*link);
  return link - chase_links.data();
}

[[gnu::noinline]] uint64_t store(uint64_t index) {
  for (int i = 0; i < kStepsPerRound; ++i) {
    index += 0x9e37790;
    store_target[index % kWords] = index;
  }
  return index % kWords + 1;
}

[[gnu::noinline]] uint64_t arithmetic(uint64_t value) {
  for (int i = 0; i < kStepsPerRound; ++i) value = (value ^ value >> 7) * 0x9e3779b97f4a7c15 + 1;
  return value;
}

namespace {

void run_phase(const char* name, uint64_t (*round)(uint64_t), double seconds) {
  const double began = cpu_seconds();
  uint64_t state = 1;
  while (cpu_seconds() - began < seconds) state = round(state);
  phase_result = state;
  std::printf("%s %f\n", name, cpu_seconds() - began);
}

}  // namespace

[[gnu::noinline]] void set_up() {
  gather_table.fill(0);
  store_target.fill(0);
  for (uint64_t i = 0; i < kWords; ++i) chase_links[i] = &chase_links[next_index(i)];
}

int main(int argc, char** argv) {
  const double seconds = (argc > 1 ? std::strtod(argv[1], nullptr) : 200) / 1000;
  set_up();
  run_phase("gather", gather, 2 * seconds);
  run_phase("chase", chase, 1.5 * seconds);
  run_phase("store", store, seconds);
  run_phase("arithmetic", arithmetic, seconds);
}

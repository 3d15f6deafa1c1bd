// usage: waiting_loops                       lists the loops
//        waiting_loops NAME KIB MILLISECONDS prints the median CPU nanoseconds of a step

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <vector>

#include "workloads/waiting/loops.h"

namespace {

double cpu_ns() {
  timespec now = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

int measure(const Loop& loop, uint64_t bytes, double budget_ns) {
  Data data = {static_cast<uint64_t*>(std::aligned_alloc(4096, bytes)), bytes / 8 - 1};
  loop.prepare(data);
  std::vector<double> times;
  uint64_t sum = 0;
  for (double spent_ns = 0; spent_ns < budget_ns; spent_ns += times.back()) {
    constexpr int kCalls = 16;
    const double start_ns = cpu_ns();
    for (int call = 0; call < kCalls; ++call) sum += loop.run(data);
    times.push_back(cpu_ns() - start_ns);
  }
  std::ranges::sort(times);
  std::printf("%.4f %lu\n", times[times.size() / 2] / (16 * kSteps), sum % 10);
  return 0;
}

}  // namespace

void fill_randomly(Data& data) {
  for (uint64_t i = 0; i <= data.mask; ++i) data.words[i] = next_random(data.state);
  data.state = 0;
}

void link_lines(Data& data) {
  const uint64_t lines = (data.mask + 1) / kLineWords;
  for (uint64_t i = 0; i <= data.mask; ++i) data.words[i] = i;
  for (uint64_t i = lines - 1; i > 0; --i) {
    std::swap(data.words[i * kLineWords], data.words[next_random(data.state) % i * kLineWords]);
  }
  data.state = 0;
}

int main(int count, char** arguments) {
  for (const bool held_out : {false, true}) {
    for (const Loop& loop : held_out ? held_out_loops() : tuning_loops()) {
      if (count == 1) std::printf("%s %s\n", loop.name.data(), held_out ? "held-out" : "tuning");
      if (count == 4 && loop.name == arguments[1]) {
        return measure(loop, std::strtoull(arguments[2], nullptr, 10) << 10,
                       std::strtod(arguments[3], nullptr) * 1e6);
      }
    }
  }
  return count == 1 ? 0 : 2;
}

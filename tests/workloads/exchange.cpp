// A toy exchange with something for each picture of the HTML report: sweeps over an array,
// far-apart fields of a large struct, a hot corner of a table, and two threads that share a cache
// line. usage: exchange [MILLISECONDS A PHASE]

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

struct Order {
  uint64_t id;
  double price;
  bool is_open;
  uint64_t trader;
  char venue[32];
  char client_reference[40];
  uint64_t placed_ns;
  uint64_t amended_ns;
  uint32_t side;
  uint64_t quantity;
  char note[48];
};

struct alignas(64) Counters {
  std::atomic<uint64_t> received;
  std::atomic<uint64_t> matched;
};

Counters counters;
uint64_t positions[1 << 22];

namespace {

using Clock = std::chrono::steady_clock;
constexpr int kSteps = 4096;

uint64_t next_random(uint64_t& state) {
  state = state * 6364136223846793005 + 1442695040888963407;
  return state >> 33;
}

/// Calls `step` with the fraction of the time that has passed, until all of it has.
template <class Step>
void repeat_for(std::chrono::duration<double> time, Step step) {
  const Clock::time_point start = Clock::now();
  for (double part = 0; part < 1; part = (Clock::now() - start) / time) step(part);
}

[[gnu::noinline]] std::vector<Order> load_orders() {
  return std::vector<Order>(1 << 19);
}

/// Each pick depends on the order before it.
[[gnu::noinline]] double notional(const Order* orders, size_t count, uint64_t& state) {
  double sum = 0;
  for (int i = 0; i < kSteps; ++i) {
    const Order& order = orders[next_random(state) % count];
    state += order.quantity;
    sum += order.price;
  }
  return sum;
}

[[gnu::noinline]] void reprice(Order* orders, size_t count, uint64_t& state) {
  for (int i = 0; i < kSteps; ++i) {
    Order& order = orders[next_random(state) % count];
    state += order.price > 1e9 ? order.id : 0;
  }
}

[[gnu::noinline]] void settle(uint64_t& state) {
  for (int i = 0; i < kSteps; ++i) state += positions[next_random(state) % std::size(positions)];
}

[[gnu::noinline]] void receive(Counters& shared) {
  for (int i = 0; i < kSteps; ++i) ++shared.received;
}

[[gnu::noinline]] void match(Counters& shared) {
  for (int i = 0; i < kSteps; ++i) ++shared.matched;
}

}  // namespace

int main(int argc, char** argv) {
  const std::chrono::milliseconds phase(argc > 1 ? std::atoi(argv[1]) : 1500);
  std::vector<Order> orders = load_orders();
  uint64_t state = 1;
  for (uint64_t& position : positions) position = next_random(state);
  const size_t window = orders.size() / 8;
  double sum = 0;

  repeat_for(2 * phase, [&](double part) {
    const size_t first = static_cast<size_t>(part * 3 * 7 * double(window)) % (7 * window);
    sum += notional(&orders[first], window, state);
    reprice(orders.data(), orders.size(), state);
  });
  std::jthread matcher([&] { repeat_for(phase / 2, [](double) { match(counters); }); });
  repeat_for(phase / 2, [](double) { receive(counters); });
  matcher.join();
  repeat_for(phase, [&](double) {
    settle(state);
    sum += notional(&orders[4 * window], 2 * window, state);
  });
  std::printf("%g\n", sum);
}

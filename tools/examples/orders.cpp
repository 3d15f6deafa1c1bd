// An order book with two memory problems. Build with -DFLAT_FILLS or -DHOT_FIELDS to fix them.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

using Text = std::array<char, 120>;

#ifdef HOT_FIELDS
struct Order {
  long price;
  long quantity;
  long fee;
  long rebate;
  Text customer;
  Text venue;
  Text note;
};
#else
struct Order {
  long price;
  Text customer;
  long quantity;
  Text venue;
  long fee;
  Text note;
  long rebate;
};
#endif

struct Fill {
  Fill* next;
  long volume;
};

[[gnu::noinline]] std::vector<Order> load_orders(size_t count) {
  std::vector<Order> orders(count);
  for (size_t i = 0; i < count; ++i)
    orders[i].price = orders[i].quantity = static_cast<long>(i % 97);
  return orders;
}

/// Links the fills in the order of their trades, which is not their order in memory.
[[gnu::noinline]] std::vector<Fill> load_fills(size_t count) {
  std::vector<Fill> fills(count, Fill{nullptr, 1});
  std::vector<unsigned> trades(count);
  std::iota(trades.begin(), trades.end(), 0);
#ifndef FLAT_FILLS
  std::shuffle(trades.begin() + 1, trades.end(), std::minstd_rand(1));
#endif
  for (size_t i = 1; i < count; ++i) fills[trades[i - 1]].next = &fills[trades[i]];
  return fills;
}

[[gnu::noinline]] long traded_volume(const Fill* fill) {
  long volume = 0;
  for (; fill != nullptr; fill = fill->next) volume += fill->volume;
  return volume;
}

[[gnu::noinline]] long exposure(const std::vector<Order>& orders, size_t lookups) {
  long total = 0;
  size_t id = 0;
  for (size_t i = 0; i < lookups; ++i) {
    id = id * 6364136223846793005 + 1442695040888963407;
    const Order& order = orders[(id >> 32) & (orders.size() - 1)];
    total += order.price * order.quantity + order.fee - order.rebate;
  }
  return total;
}

template <class Work>
void timed(const char* name, const Work& work) {
  const auto began = std::chrono::steady_clock::now();
  const long result = work();
  const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - began;
  std::printf("%s is %ld, in %.0f ms\n", name, result, took.count());
}

int main() {
  const std::vector<Order> orders = load_orders(1 << 17);
  const std::vector<Fill> fills = load_fills(1 << 22);
  timed("volume", [&] { return traded_volume(fills.data()); });
  timed("exposure", [&] { return exposure(orders, 20'000'000); });
}

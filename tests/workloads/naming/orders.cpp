// Waits for one field of a large struct in a vector, or for two fields that lie far apart.

#include <cstdio>
#include <ctime>
#include <string_view>
#include <vector>

namespace shop {

struct Order {
  long id;
  bool is_open;
  char note[111];
  unsigned side : 1;
  unsigned venue : 7;
  double price;
  short flags;
  char history[110];
  long quantity;
};

template <class Number>
[[gnu::noinline]] Number total_price(const std::vector<Order>& orders, size_t step) {
  Number total = 0;
  for (size_t index = 0; index < orders.size(); ++index) {
    total += orders[index * step & (orders.size() - 1)].price;  // the hot line
  }
  return total;
}

[[gnu::noinline]] long checksum(const std::vector<Order>& orders, size_t step) {
  long total = 0;
  const size_t mask = orders.size() - 1;
  for (size_t index = 0; index < orders.size(); ++index) {
    total += orders[index * step & mask].id + orders[index * step & mask].quantity;
  }
  return total;
}

[[gnu::noinline]] std::vector<Order> load_orders(size_t count) {
  std::vector<Order> orders(count);  // the allocation
  return orders;
}

}  // namespace shop

int main(int argc, char** argv) {
  const std::vector<shop::Order> orders = shop::load_orders(size_t{argc > 0} << 18);
  const bool far_apart = argc > 1 && std::string_view(argv[1]) == "far";
  double total = 0;
  const std::clock_t end = std::clock() + CLOCKS_PER_SEC / 3;
  for (size_t step = 40503; std::clock() < end; step += 2) {
    total += far_apart ? static_cast<double>(checksum(orders, step))
                       : shop::total_price<double>(orders, step);
  }
  std::printf("%g\n", total);
}

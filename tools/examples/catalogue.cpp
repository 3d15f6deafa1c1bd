// A catalogue that is searched from end to end. Build with -DPOOLED to fix it.

#include <cstdio>
#include <list>
#include <memory_resource>
#include <string>
#include <vector>

struct Catalogue {
#ifdef POOLED
  std::pmr::monotonic_buffer_resource pool;
  std::pmr::list<long> prices{&pool};
#else
  std::list<long> prices;
#endif
  std::vector<std::string> descriptions;
};

int main() {
  Catalogue catalogue;
  for (long item = 0; item < 200'000; ++item) {
    catalogue.prices.push_back(item * 7919 % 1000);
    catalogue.descriptions.emplace_back(100 + item * 7919 % 400, 'x');
  }
  long bargains = 0;
  for (long limit = 0; limit < 30; ++limit) {
    for (const long price : catalogue.prices) bargains += price < limit ? 1 : 0;
  }
  std::printf("%ld bargains\n", bargains);
}

// Two threads copy one shared pointer, and so write its count.

#include <memory>
#include <thread>

#include "common.h"

static uint64_t work(const std::shared_ptr<uint64_t>& settings) {
#ifdef CURED
  const auto own = std::make_shared<uint64_t>(*settings);
#else
  const auto& own = settings;
#endif
  uint64_t sum = 0;
  for (int i = 0; i < 15'000'000; ++i) sum += *std::shared_ptr(own);
  return sum;
}

int main() {
  const auto settings = std::make_shared<uint64_t>(3);
  uint64_t theirs = 0;
  std::thread other([&] { theirs = work(settings); });
  const uint64_t ours = work(settings);
  other.join();
  return finish(ours + theirs);
}

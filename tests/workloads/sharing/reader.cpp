#include "race.h"

struct alignas(128) Server {
  volatile long limit;
  alignas(kApart) volatile long requests;
} server;

[[gnu::noinline]] void check_limit(int /*lane*/) {
  if (server.limit < 0) std::abort();
}

/// Mostly arithmetic, so that a timer seldom sees its store.
[[gnu::noinline]] void serve(int lane) {
  unsigned long work = lane;
  for (int i = 0; i < 20; ++i) work = (work ^ work >> 7) * 0x9e3779b97f4a7c15;
  server.requests = static_cast<long>(work);
}

int main() {
  race<check_limit, serve>();
}

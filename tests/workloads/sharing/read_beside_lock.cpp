#include "race.h"

struct alignas(128) Pool {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  long taken = 0;
  alignas(kApart) volatile long capacity = 8;
} pool;

[[gnu::noinline]] void take(int /*lane*/) {
  unsigned long wanted = 0;
  for (int i = 0; i < 200; ++i) wanted = wanted * 3 + pool.capacity;
  pthread_mutex_lock(&pool.mutex);
  pool.taken = pool.taken / 3 + static_cast<long>(wanted % 1000);
  pthread_mutex_unlock(&pool.mutex);
}

int main() {
  race<take>();
}

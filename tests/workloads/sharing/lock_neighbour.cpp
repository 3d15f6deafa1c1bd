#include "race.h"

struct alignas(128) Journal {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  alignas(kApart) volatile long progress = 0;
} journal;

[[gnu::noinline]] void append(int /*lane*/) {
  pthread_mutex_lock(&journal.mutex);
  pthread_mutex_unlock(&journal.mutex);
}
[[gnu::noinline]] void advance(int /*lane*/) {
  journal.progress = journal.progress + 1;
}

int main() {
  race<append, advance>();
}

#include <atomic>

#include "race.h"

constexpr unsigned long kCapacity = 1 << 16;

struct alignas(128) Queue {
  std::atomic<unsigned long> head;
  alignas(kApart) std::atomic<unsigned long> tail;
  alignas(128) unsigned long items[kCapacity];
} queue;

// Each side looks at the other's index only when its copy of it says to stop.
thread_local unsigned long known_limit;

[[gnu::noinline]] void push(int /*lane*/) {
  const unsigned long tail = queue.tail.load(std::memory_order_relaxed);
  if (tail == known_limit) known_limit = queue.head.load() + kCapacity;
  if (tail == known_limit) return;
  queue.items[tail % kCapacity] = tail;
  queue.tail.store(tail + 1);
}

[[gnu::noinline]] void pop(int /*lane*/) {
  const unsigned long head = queue.head.load(std::memory_order_relaxed);
  if (head == known_limit) known_limit = queue.tail.load();
  if (head == known_limit) return;
  if (queue.items[head % kCapacity] != head) std::abort();
  queue.head.store(head + 1);
}

int main() {
  race<push, pop>();
}

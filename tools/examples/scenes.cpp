// What tools/arm64 records. Each scene lasts a few seconds of user time, however slow the emulator.
// usage: scenes chase|tagged|share on|off

#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

struct Node {
  std::array<long, 7> payload;
  Node* next;
};

struct Counters {
  alignas(64) std::atomic<long> sent;
  volatile long received;  // QEMU's watchpoints do not see atomic operations.
};

constexpr size_t kNodes = 1 << 19;
constexpr long kSteps = 100'000;

Counters counters;

long user_seconds() {
  rusage usage = {};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_utime.tv_sec;
}

/// The tool passes this to QEMU. All else would take too long while it steps.
void set_stepping(const char* state) {
  std::printf("singlestep %s\n", state);
  std::fflush(stdout);
  usleep(300'000);
}

/// AArch64 ignores a pointer's top byte, where `tag` goes.
[[gnu::noinline]] Node* make_chain(uintptr_t tag) {
  auto* nodes = static_cast<Node*>(std::malloc(kNodes * sizeof(Node)));
  for (size_t i = 0; i < kNodes; ++i) {
    const auto next = reinterpret_cast<uintptr_t>(&nodes[(i * 324'733 + 12'345) % kNodes]);
    nodes[i].next = reinterpret_cast<Node*>(next | tag << 56);
  }
  return nodes;
}

[[gnu::noinline]] Node* follow(Node* node) {
  for (long step = 0; step < kSteps; ++step) node = node->next;
  return node;
}

[[gnu::noinline]] bool search(Node* node) {
  for (const long end = user_seconds() + 4; user_seconds() < end;) node = follow(node);
  return node != nullptr;
}

void repeat(void (*count)()) {
  for (const long end = user_seconds() + 8; user_seconds() < end;) {
    for (long step = 0; step < kSteps; ++step) count();
  }
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string_view scene = argv[1];
  set_stepping("off");
  Node* nodes = make_chain(scene == "tagged" ? 0x2a : 0);
  sleep(2);  // The recorder is reading the libraries' symbols.
  set_stepping(argv[2]);
  if (scene == "share") {
    std::thread other(repeat, [] { ++counters.sent; });
    repeat([] {
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) counters.received = counters.received + 1;
    });
    other.join();
  } else if (!search(nodes)) {
    std::abort();
  }
  set_stepping("off");
  std::free(nodes);
}

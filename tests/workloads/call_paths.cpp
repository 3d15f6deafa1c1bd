// Usage: call_paths SCENARIO MILLISECONDS, or call_paths counted ROUNDS.
// Each reaches `walk`, or a library, in its own way.

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string_view>
#include <thread>
#include <vector>

#define OWN_FRAME extern "C" __attribute__((noinline))
// What follows a call keeps it from becoming a jump.
#define AFTER_CALL() asm volatile("" : : : "memory")

uint32_t table[1 << 12];
volatile uint32_t place;
volatile int steps = 100'000;

OWN_FRAME void walk() {
  uint32_t at = place;
  for (int i = steps; i > 0; --i) at = table[at];
  place = at;
}

[[gnu::always_inline]] inline void inlined_helper() {
  walk();
  AFTER_CALL();
}

OWN_FRAME void often() {
  for (int i = 0; i < 3; ++i) inlined_helper();
}

OWN_FRAME void seldom() {
  walk();  // The call in seldom.
  AFTER_CALL();
}

OWN_FRAME void with_large_frame() {
  char buffer[40'000] = {};
  asm volatile("" : : "r"(buffer) : "memory");
  seldom();
  AFTER_CALL();
}

OWN_FRAME void on_signal(int /*number*/) {
  seldom();
  AFTER_CALL();
}

OWN_FRAME void clear(std::vector<char>& bytes) {
  std::memset(bytes.data(), steps, bytes.size());  // The call in clear.
  AFTER_CALL();
}

#ifdef __x86_64__
// It has no unwind information, and leaves what looks like a return address on the stack.
asm(R"(
  .pushsection .text
  .type undescribed, @function
undescribed:
  lea often+5(%rip), %rax
  push %rax
  call walk
  pop %rax
  ret
  .size undescribed, . - undescribed
  .popsection
)");
extern "C" void undescribed();
#else
void undescribed() {}
#endif

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string_view scenario = argv[1];
  for (uint32_t i = 0; i < std::size(table); ++i) table[i] = (i * 1'664'525 + 1) % std::size(table);
  std::vector<char> bytes(scenario == "library" ? 32 << 20 : 0);
  std::signal(SIGUSR1, on_signal);
  // A fixed amount of work, for timing.
  for (int round = scenario == "counted" ? std::atoi(argv[2]) : 0; round > 0; --round) {
    often();
    seldom();
  }
  while (scenario != "counted" && std::clock() < std::atol(argv[2]) * (CLOCKS_PER_SEC / 1000)) {
    if (scenario == "two") {
      often();
      seldom();
    }
    if (scenario == "large") with_large_frame();
    if (scenario == "handler") std::raise(SIGUSR1);
    if (scenario == "thread") std::thread(often).join();
    if (scenario == "library") clear(bytes);
    if (scenario == "undescribed") undescribed();
  }
}

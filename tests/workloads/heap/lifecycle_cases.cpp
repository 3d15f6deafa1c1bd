// The cases in which processes and threads come and go, or the recorder is in trouble.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <barrier>
#include <csignal>
#include <cstring>
#include <fstream>
#include <random>
#include <thread>
#include <vector>

#include "workloads/heap/claims.h"
#include "workloads/heap/spin.h"

namespace {

void await(pid_t child) {
  int status = 0;
  require(waitpid(child, &status, 0) == child && status == 0);
}

void forks() {
  const Allocation shared = from_malloc(111);
  const Allocation childs = from_malloc(222);
  const pid_t child = fork();
  if (child == 0) {
    usleep(5000);
    claim(shared);
    std::free(childs.start);
    claim_nothing_at(childs);
    return;
  }
  std::free(shared.start);
  await(child);
  claim_nothing_at(shared);
  claim(childs);
  _exit(0);
}

/// No fork handler runs.
void bare_fork() {
  const pid_t child = _Fork();
  if (child == 0) return;
  const Allocation block = from_malloc(333);
  await(child);
  claim(block);
  _exit(0);
}

void execs() {
  claim(from_malloc(64));
  execl("/no/such/program", "none", nullptr);
  claim(from_malloc(65));
  execl("/proc/self/exe", "heap_cases", "nothing", nullptr);
}

void scrubbed_exec() {
  char spin[] = "HEAP_CASES_SPIN=1";
  char* environment[] = {spin, nullptr};
  execle("/proc/self/exe", "heap_cases", "bare_environment", nullptr, environment);
}

void bare_environment() {
  require(environ[0] != nullptr && environ[1] == nullptr);
}

void closes_descriptors() {
  close_range(3, ~0U, 0);
  const rlimit none = {3, 3};
  setrlimit(RLIMIT_NOFILE, &none);
  std::thread([] { claim(from_malloc(88)); }).join();
}

void changes_user() {
  require(getuid() != 0 || setuid(65534) == 0);
  std::thread([] { claim(from_malloc(99)); }).join();
  const pid_t child = fork();
  if (child == 0) execl("/bin/true", "true", nullptr);
  await(child);
}

void crashes() {
  last_block();
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  std::raise(SIGSEGV);
}

void many_threads() {
  constexpr int kThreads = 1000;
  std::barrier all_running(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&all_running, i] {
      const Allocation block = from_malloc(100 + i);
      all_running.arrive_and_wait();
      claim(block);
    });
  }
}

void many_processes() {
  const char* count = std::getenv("HEAP_CASES_PROCESSES");
  const Allocation inherited = from_malloc(123);
  for (long left = count == nullptr ? 300 : std::atol(count); left > 0; --left) {
    const pid_t child = fork();
    if (child == 0) {
      claim(inherited);
      _exit(0);
    }
    await(child);
    if (count == nullptr) usleep(3000);
  }
}

/// Signals are for the memprof that started this program, never for a shell that did.
pid_t find_recorder() {
  const pid_t parent = getppid();
  char text[32] = {};
  std::snprintf(text, sizeof(text), "/proc/%d/comm", parent);
  const int file = open(text, O_RDONLY);
  require(read(file, text, sizeof(text)) == 8 && std::memcmp(text, "memprof\n", 8) == 0);
  close(file);
  return parent;
}

void churn(long pairs) {
  for (long i = 0; i < pairs; ++i) std::free(from_malloc(32).start);
}

/// Outlives the recorder, and says so when it has allocated much more.
void carry_on_without(pid_t recorder) {
  for (int tries = 0; kill(recorder, 0) == 0 && tries < 2000; ++tries) usleep(1000);
  churn(2'000'000);
  require(std::system("true") == 0);
  std::ofstream("survived") << "yes\n";
}

void daemonises() {
  const pid_t recorder = find_recorder();
  if (fork() != 0) return;
  require(daemon(1, 0) == 0);
  carry_on_without(recorder);
  _exit(0);
}

void kills_recorder() {
  const pid_t recorder = find_recorder();
  last_block();
  usleep(1'500'000);
  kill(recorder, SIGKILL);
  carry_on_without(recorder);
}

extern "C" [[gnu::noinline]] void* replaced_block() {
  void* block = std::malloc(500);
  asm volatile("" : "+r"(block));
  return block;
}

void wait_until_idle(pid_t process) {
  clockid_t clock = 0;
  require(clock_getcpuclockid(process, &clock) == 0);
  const auto used_ms = [&] {
    timespec used = {};
    clock_gettime(clock, &used);
    return used.tv_sec * 1000 + used.tv_nsec / 1'000'000;
  };
  for (int round = 0; round < 60; ++round) {
    const long before_ms = used_ms();
    usleep(500'000);
    if (used_ms() - before_ms < 50) return;
  }
}

/// With the recorder stopped and the rings full, one block takes the place of another.
void fills_ring() {
  const Allocation large = from_malloc(100'000);
  void* old = replaced_block();
  const auto old_address = reinterpret_cast<uintptr_t>(old);
  const bool stops_parent = std::getenv("HEAP_CASES_SPIN") != nullptr;
  if (stops_parent) kill(find_recorder(), SIGSTOP);
  churn(stops_parent ? 7'000'000 : 100'000);
  std::free(old);
  const Allocation unseen = from_malloc(500);
  require(reinterpret_cast<uintptr_t>(unseen.start) == old_address);
  claim_nothing_at(unseen);
  if (stops_parent) kill(find_recorder(), SIGCONT);
  // Time for the recorder to catch up.
  usleep(1'000'000);
  if (stops_parent) wait_until_idle(find_recorder());
  claim_nothing_at(unseen);
  claim(large);
  if (stops_parent) spin_on(unseen.start, 0.05);
}

void scribbles() {
  last_block();
  usleep(100'000);
  std::ifstream maps("/proc/self/maps");
  std::string line;
  while (std::getline(maps, line) && line.find("/SYSV") == std::string::npos) {
  }
  require(maps.good());
  auto* shared = reinterpret_cast<uint64_t*>(std::stoull(line, nullptr, 16));
  std::mt19937_64 random(1);
  for (int round = 0; round < 10; ++round) {
    // The header, the state of every chunk, and the first chunks.
    for (size_t i = 0; i < (2 << 20) / sizeof(uint64_t); ++i) shared[i] = random() >> round * 7;
    churn(1000);
    usleep(10'000);
  }
}

}  // namespace

Cases lifecycle_cases() {
  return {{"forks", forks},
          {"bare_fork", bare_fork},
          {"execs", execs},
          {"scrubbed_exec", scrubbed_exec},
          {"bare_environment", bare_environment},
          {"closes_descriptors", closes_descriptors},
          {"changes_user", changes_user},
          {"crashes", crashes},
          {"many_threads", many_threads},
          {"many_processes", many_processes},
          {"daemonises", daemonises},
          {"kills_recorder", kills_recorder},
          {"fills_ring", fills_ring},
          {"scribbles", scribbles}};
}

// Programs that would notice a profiler's signals, timers or reads. Each exits with 0 if it did
// not. usage: own_signals SCENARIO

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#define REQUIRE(condition) \
  if (!(condition)) std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(1)

void* ring_of_one = &ring_of_one;

static double cpu_ms() {
  timespec now = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e3 + static_cast<double>(now.tv_nsec) / 1e6;
}

/// Follows a pointer to itself, with a load that overwrites its address.
extern "C" [[gnu::noinline, gnu::weak]] void* follow(void* link, int hops) {
  for (int i = 0; i < hops; ++i) link = *static_cast<void* volatile*>(link);
  return link;
}

extern "C" [[gnu::noinline, gnu::weak]] void burn(double ms) {
  for (const double end = cpu_ms() + ms; cpu_ms() < end;) follow(ring_of_one, 50'000);
}

namespace {

constexpr size_t kPage = 1 << 16;  // A multiple of every page size.
std::atomic<int> caught;
std::atomic<bool> finished;
sigjmp_buf recovery;

char* map_pages(size_t count, int protection = PROT_READ | PROT_WRITE) {
  void* start = mmap(nullptr, count * kPage, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(start != MAP_FAILED);
  return static_cast<char*>(start);
}

void catch_signal(int number, void (*handler)(int), int flags = 0) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  REQUIRE(sigaction(number, &action, nullptr) == 0);
}

void sleeps() {
  for (int i = 0; i < 1500; ++i) {
    burn(0.15);
    const timespec nap = {0, 20'000};
    REQUIRE(i % 2 == 0 ? nanosleep(&nap, nullptr) == 0 : ppoll(nullptr, 0, &nap, nullptr) == 0);
  }
}

void timers() {
  for (const int number : {SIGPROF, SIGVTALRM, SIGRTMIN, SIGRTMAX}) {
    catch_signal(number, [](int received) { caught += received == SIGPROF ? 1 : 1000; });
  }
  const itimerval every = {{0, 20'000}, {0, 20'000}};
  REQUIRE(setitimer(ITIMER_PROF, &every, nullptr) == 0);
  burn(300);
  REQUIRE(caught >= 3 && caught <= 30);
}

/// Each is shorter than a scheduler tick.
void short_threads() {
  timespec start = {}, end = {};
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int i = 0; i < 1500; ++i) std::thread(burn, 0.5).join();
  clock_gettime(CLOCK_MONOTONIC, &end);
  std::printf("%ld\n",
              (end.tv_sec - start.tv_sec) * 1000 + (end.tv_nsec - start.tv_nsec) / 1'000'000);
}

/// Far more busy threads than CPUs, whose every load hits.
void crowd() {
  std::vector<std::jthread> threads;
  for (int i = 0; i < 200; ++i) threads.emplace_back(burn, 5);
}

void device() {
  void* page =
      mmap(nullptr, kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE, open("/dev/zero", O_RDONLY), 0);
  REQUIRE(page != MAP_FAILED);
  ring_of_one = *static_cast<void**>(page) = page;
  burn(300);
}

void blocked() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  std::thread([&] {
    pthread_setname_np(pthread_self(), "deaf worker");
    burn(300);
    sigset_t now;
    pthread_sigmask(SIG_SETMASK, nullptr, &now);
    for (int number = 1; number <= SIGRTMAX; ++number) {
      if (number == SIGKILL || number == SIGSTOP) continue;
      REQUIRE(sigismember(&now, number) == sigismember(&all, number));
    }
    const timespec none = {};
    REQUIRE(sigtimedwait(&all, nullptr, &none) == -1);
  }).join();
}

void alternate_stack() {
  const stack_t own = {map_pages(1), 0, kPage};
  REQUIRE(sigaltstack(&own, nullptr) == 0);
  catch_signal(SIGUSR1, [](int) { burn(150); }, SA_ONSTACK);
  burn(150);
  raise(SIGUSR1);
  stack_t now = {};
  REQUIRE(sigaltstack(nullptr, &now) == 0 && now.ss_sp == own.ss_sp && now.ss_flags == 0);
}

/// Its alternate stack is for a crash that never comes, and is no longer there.
void stale_stack() {
  const stack_t gone = {map_pages(1, PROT_NONE), 0, kPage};
  REQUIRE(sigaltstack(&gone, nullptr) == 0);
  catch_signal(SIGSEGV, _exit, SA_ONSTACK);
  burn(100);
}

void cancels() {
  for (int i = 0; i < 3; ++i) {
    pthread_t sleeper;
    const auto wait = [](void*) -> void* {
      struct Cleanup {
        ~Cleanup() { ++caught; }
      } cleanup;
      while (true) pause();
    };
    pthread_create(&sleeper, nullptr, wait, nullptr);
    usleep(10'000);
    pthread_cancel(sleeper);
    pthread_join(sleeper, nullptr);
  }
  REQUIRE(caught == 3);
  burn(300);
}

/// One thread faults and changes its handler all the time, while another is sampled.
void faults() {
  std::thread worker([] {
    burn(300);
    finished = true;
  });
  volatile char* forbidden = map_pages(1, PROT_NONE);
  void (*const handler)(int) = [](int) { siglongjmp(recovery, 1); };
  while (!finished) {
    REQUIRE(signal(SIGSEGV, handler) == SIG_DFL);
    for (static int i; ++i % 20 != 0;) {
      if (sigsetjmp(recovery, 1) == 0) REQUIRE(i % 2 == 0 ? *forbidden == 1 : raise(SIGSEGV) == 1);
    }
    REQUIRE(signal(SIGSEGV, SIG_DFL) == handler);
  }
  worker.join();
}

/// Each round ends in a read of a page that is in memory but protected, and the program's handler
/// must see exactly those faults.
void protected_page() {
  alternate_stack();
  char* page = map_pages(1);
  *page = 1;
  mprotect(page, kPage, PROT_NONE);
  catch_signal(SIGSEGV, [](int) { ++caught, siglongjmp(recovery, 1); }, SA_ONSTACK);
  static int rounds = 0;
  for (const double end = cpu_ms() + 400; cpu_ms() < end; ++rounds) {
    if (sigsetjmp(recovery, 1) != 0) continue;
    follow(ring_of_one, 300);
    REQUIRE(*static_cast<volatile char*>(page) == 0);
  }
  REQUIRE(caught == rounds);
}

/// Running ahead goes astray here, since it cannot follow the address of the store that clears
/// `astray`. That leads it to an untouched page, an unmapped one and one beyond a file's end.
void wrong_path() {
  char* pages = map_pages(2);
  munmap(pages + kPage, kPage);
  void* beyond_end = mmap(nullptr, kPage, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
  static volatile int astray;
  static volatile double hidden = static_cast<double>(reinterpret_cast<intptr_t>(&astray));
  for (const double end = cpu_ms() + 300; cpu_ms() < end;) {
    for (int i = 0; i < 10'000; ++i) {
      astray = 1;
      *reinterpret_cast<volatile int*>(static_cast<intptr_t>(hidden)) = 0;
      if (astray != 0)
        *pages = static_cast<char>(*pages + pages[kPage] + *static_cast<char*>(beyond_end));
    }
  }
  unsigned char resident = 0;
  REQUIRE(mincore(pages, 1, &resident) == 0 && resident == 0);
}

void execs() {
  const char* given = std::getenv("ROUND");
  const int round = given != nullptr ? std::atoi(given) : 0;
  burn(5);
  char next[16];
  std::snprintf(next, sizeof next, "%d", round + 1);
  setenv("ROUND", next, 1);
  // The last image runs without the agent, so a leftover timer would kill it.
  if (round == 30) unsetenv("LD_PRELOAD");
  if (round <= 30) execl("/proc/self/exe", "own_signals", "execs", nullptr);
  burn(50);
}

void forks() {
  if (fork() == 0) {
    prctl(PR_SET_NAME, "child");
    burn(300);
    _exit(0);
  }
  int status = 0;
  REQUIRE(wait(&status) > 0 && status == 0);
}

/// Spends its time in a library that it loads, on a block that malloc maps, and ends at once.
void late_mappings() {
  void* library = dlopen("libz.so.1", RTLD_NOW);
  REQUIRE(library != nullptr);
  const auto crc32 = reinterpret_cast<long (*)(long, void*, unsigned)>(dlsym(library, "crc32"));
  void* block = std::calloc(1, 8 << 20);
  for (const double end = cpu_ms() + 150; cpu_ms() < end;) crc32(0, block, 8 << 20);
  _exit(0);
}

/// Half of its time is the kernel's, in system calls and page faults.
void in_kernel() {
  const int zeros = open("/dev/zero", O_RDONLY);
  char* pages = map_pages(64);
  for (const double end = cpu_ms() + 400; cpu_ms() < end;) {
    REQUIRE(read(zeros, pages, 64 * kPage) > 0);
    madvise(pages, 64 * kPage, MADV_DONTNEED);
  }
  burn(400);
}

void sandbox() {
  burn(100);
  sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigaction, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const sock_fprog filter = {std::size(rules), rules};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter);
  burn(100);
}

}  // namespace

int main(int argc, char** argv) {
  const std::pair<std::string_view, void (*)()> scenarios[] = {{"sleeps", sleeps},
                                                               {"timers", timers},
                                                               {"blocked", blocked},
                                                               {"short_threads", short_threads},
                                                               {"crowd", crowd},
                                                               {"device", device},
                                                               {"alternate_stack", alternate_stack},
                                                               {"stale_stack", stale_stack},
                                                               {"cancels", cancels},
                                                               {"faults", faults},
                                                               {"protected_page", protected_page},
                                                               {"wrong_path", wrong_path},
                                                               {"execs", execs},
                                                               {"forks", forks},
                                                               {"late_mappings", late_mappings},
                                                               {"in_kernel", in_kernel},
                                                               {"sandbox", sandbox}};
  for (const auto& [name, scenario] : scenarios) {
    if (argc == 2 && name == argv[1]) return scenario(), 0;
  }
  return 2;
}

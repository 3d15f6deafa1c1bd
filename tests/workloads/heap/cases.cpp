// usage: heap_cases CASE
// Uses the heap in one of many ways, and prints claims about it.

#include <alloca.h>
#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <new>
#include <thread>

#include "memprof/annotate.h"
#include "workloads/heap/claims.h"
#include "workloads/heap/spin.h"

extern "C" [[gnu::noinline]] void last_block() {
  void* block = std::calloc(1, 4000);
  claim({block, 4000, __builtin_return_address(0)});
  if (std::getenv("HEAP_CASES_SPIN") != nullptr) spin_on(block, 0.05);
}

namespace {

constexpr size_t kPage = 65536;  // A multiple of every page size.

template <class Allocate, class Release>
void claim_life(size_t size, Allocate allocate, Release release) {
  const Allocation block = made_by(size, allocate);
  claim(block);
  claim(block, size - 1);
  release(block.start);
  claim_nothing_at(block);
}

void families() {
  constexpr std::align_val_t kLine{64};
  const auto by_free = [](void* p) { std::free(p); };
  claim_life(40, [] { return std::malloc(40); }, by_free);
  claim_life(60, [] { return std::calloc(3, 20); }, by_free);
  claim_life(900, [] { return std::realloc(std::malloc(8), 900); }, by_free);
  claim_life(90, [] { return reallocarray(nullptr, 9, 10); }, by_free);
  claim_life(128, [] { return std::aligned_alloc(64, 128); }, by_free);
  claim_life(70, [] { return memalign(256, 70); }, by_free);
  claim_life(80, [] { return valloc(80); }, by_free);
  claim_life(
      50, [p = (void*)nullptr]() mutable { return posix_memalign(&p, 32, 50) ? nullptr : p; },
      by_free);
  claim_life(24, [] { return operator new(24); }, [](void* p) { operator delete(p, 24); });
  claim_life(33, [] { return operator new[](33); }, [](void* p) { operator delete[](p); });
  claim_life(
      44, [] { return operator new(44, std::nothrow); }, [](void* p) { operator delete(p); });
  claim_life(
      192, [=] { return operator new(192, kLine); }, [=](void* p) { operator delete(p, kLine); });
  claim_life(8 << 20, [] { return std::realloc(std::malloc(1 << 20), 8 << 20); }, by_free);
}

Allocation from_mmap(size_t size) {
  return made_by(size, [size] {
    return mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  });
}

void mappings() {
  const Allocation pool = from_mmap(3 * kPage);
  claim(pool, kPage);
  munmap(static_cast<char*>(pool.start) + kPage, kPage);
  claim_nothing_at(pool, kPage);
  claim({pool.start, kPage, pool.caller});
  claim({pool.start, kPage, pool.caller}, 2 * kPage);
  const Allocation moved =
      made_by(64 * kPage, [&] { return mremap(pool.start, kPage, 64 * kPage, MREMAP_MAYMOVE); });
  claim(moved, 63 * kPage);
  claim_nothing_at(pool);
}

void remap_file() {
  const int file = memfd_create("table", 0);
  require(ftruncate(file, 9 * kPage) == 0);
  void* start = mmap(nullptr, kPage, PROT_READ, MAP_SHARED, file, kPage);
  claim(made_by(8 * kPage, [&] { return mremap(start, kPage, 8 * kPage, MREMAP_MAYMOVE); }));
}

void annotations() {
  const Allocation arena = from_malloc(1000);
  memprof_name_block(arena.start, 500, "half");
  claim({arena.start, 500});
  claim(arena, 500);
  std::free(arena.start);
  claim_nothing_at(arena);
}

void exceptions() {
  static int handler_calls = 0;
  std::set_new_handler([] {
    ++handler_calls;
    std::set_new_handler(nullptr);
  });
  const volatile size_t too_much = SIZE_MAX / 4;
  try {
    claim({operator new(too_much)});
    require(false);
  } catch (const std::bad_alloc&) {
    claim(from_malloc(64));
  }
  require(handler_calls == 1 && operator new[](too_much, std::nothrow) == nullptr);
  errno = EDOM;
  std::free(from_malloc(10).start);
  require(errno == EDOM);
}

void signals() {
  static std::atomic<int> handled = 0;
  std::signal(SIGALRM, [](int) {
    munmap(from_mmap(kPage).start, kPage);
    ++handled;
  });
  itimerval often = {{0, 200}, {0, 200}};
  setitimer(ITIMER_REAL, &often, nullptr);
  while (handled < 100) std::free(from_malloc(100).start);
  often = {};
  setitimer(ITIMER_REAL, &often, nullptr);
}

void plugins() {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  for (const char* name : {"heap_plugin_200.so", "heap_plugin_1000.so", "heap_plugin_200.so"}) {
    void* plugin = dlopen((folder / name).c_str(), RTLD_NOW);
    require(plugin != nullptr);
    const auto allocate =
        reinterpret_cast<void* (*)(size_t, void**)>(dlsym(plugin, "plugin_allocate"));
    Allocation block = {.size = 77};
    for (int i = 0; i < 500; ++i) block.start = allocate(block.size, &block.caller);
    dlclose(plugin);
    claim(block);
  }
}

void coroutine() {
  // Its stack ends at a page that cannot be read.
  auto* stack = static_cast<char*>(from_mmap(3 * kPage).start);
  mprotect(stack + 2 * kPage, kPage, PROT_NONE);
  ucontext_t outer;
  ucontext_t inner;
  getcontext(&inner);
  inner.uc_stack = {.ss_sp = stack, .ss_size = 2 * kPage};
  inner.uc_link = &outer;
  makecontext(&inner, [] { claim(from_malloc(55)); }, 0);
  swapcontext(&outer, &inner);
}

/// One thread allocates and another frees, so addresses pass back and forth between them.
void hand_over() {
  constexpr int kBlocks = 3000;
  static Allocation blocks[kBlocks];
  static std::atomic<int> made = 0;
  const std::jthread consumer([] {
    for (int i = 0; i < kBlocks; ++i) {
      made.wait(i);
      claim(blocks[i]);
      std::free(blocks[i].start);
    }
  });
  for (int i = 0; i < kBlocks; ++i) {
    blocks[i] = from_malloc(2000 + i % 7);
    claim(blocks[i]);
    ++made;
    made.notify_one();
  }
}

/// Paths that agree in their inner frames, and whose frames vary in size, so that old return
/// addresses lie about on the stack.
[[gnu::noinline]] Allocation through_frames(int frames, size_t padding, void* caller) {
  if (frames == 0) return {from_malloc(48).start, 48, caller};
  void* room = alloca(padding);
  asm volatile("" : : "r"(room) : "memory");
  Allocation block =
      through_frames(frames - 1, padding, caller ? caller : __builtin_return_address(0));
  asm volatile("" : "+r"(block.start));
  return block;
}

template <int kPath>
[[gnu::noinline]] void take_path(size_t padding) {
  const Allocation block = through_frames(3, padding, nullptr);
  claim(block, kPath);
  std::free(block.start);
}

void alike_stacks() {
  for (unsigned i = 0; i < 5000; ++i) {
    (std::rand() % 2 == 0 ? take_path<0> : take_path<1>)(std::rand() % 3 * 64);
  }
}

void thread_exit() {
  static thread_local char storage[3000];
  static Allocation kept;
  static Allocation freed_late;
  std::thread([] {
    claim({storage, sizeof(storage)}, 100);
    kept = from_malloc(300);
    freed_late = from_malloc(400);
    pthread_key_t key = 0;
    pthread_key_create(&key, std::free);
    pthread_setspecific(key, freed_late.start);
    pthread_exit(nullptr);
  }).join();
  claim(kept);
  claim_nothing_at(freed_late);
}

}  // namespace

int main(int count, char** arguments) {
  Cases cases = lifecycle_cases();
  cases.merge(budget_cases());
  cases.insert({{"families", families},
                {"mappings", mappings},
                {"remap_file", remap_file},
                {"annotations", annotations},
                {"exceptions", exceptions},
                {"signals", signals},
                {"plugins", plugins},
                {"coroutine", coroutine},
                {"hand_over", hand_over},
                {"alike_stacks", alike_stacks},
                {"thread_exit", thread_exit},
                {"nothing", [] {}}});
  if (count != 2 || !cases.contains(arguments[1])) return 2;
  cases[arguments[1]]();
  last_block();
  return 0;
}

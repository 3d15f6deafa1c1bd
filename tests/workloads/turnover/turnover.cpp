// Usage: turnover SEED CPU_MILLISECONDS PLUGIN_FOLDER
//
// Allocates, reallocates, frees, forks, and loads and unloads libraries at random, so that the same
// addresses keep changing hands. Between these steps it reads one object at a time, in a function
// called read_*. Each process writes the truth to the file truth.PID, a line for each such visit:
//
//     START_NS END_NS LIFETIME_US OBJECT

#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <random>
#include <string>

namespace {

constexpr size_t kReadBytes = 4096;
constexpr uint64_t kReadsAtOnce = 400;

uint64_t clock_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now = {};
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

/// Hides from the compiler what a value is, and keeps a call from becoming a jump.
template <class T>
T opaque(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

}  // namespace

// The readers differ in what a sample's registers still say of the address. Each load's offset
// depends on the load before, which keeps the samples on the loads.
#ifdef __x86_64__
#define READER(name, instructions, pointer)                                 \
  extern "C" [[gnu::noinline]] void name(const void* block) {               \
    uint64_t value = 0;                                                     \
    for (uint64_t left = kReadsAtOnce; left != 0; --left) {                 \
      asm volatile("lea (%0,%2,8),%0; and $0xff8,%0; " instructions         \
                   : "+&r"(value)                                           \
                   : "r"(pointer), "r"(left)                                \
                   : "cc", "rcx");                                          \
    }                                                                       \
    asm volatile("" : : "i"(__COUNTER__)); /* No two readers are merged. */ \
  }
#else
#define READER(name, instructions, pointer) \
  extern "C" void name(const void*) {}
#endif

READER(read_keeping_address, "mov (%1,%0),%%rcx; mov %%rcx,%0", block)
READER(read_keeping_base, "mov (%1,%0),%0", block)
READER(read_keeping_pointer, "add %1,%0; and $-8,%0; mov (%0),%0", block)

// With no trace of the pointer, only other executions tell what is read. So each of these readers
// has one site to itself.
// NOLINTBEGIN(bugprone-macro-parentheses): it defines functions
#define SITE(name, allocation)                                                              \
  extern "C" [[gnu::noinline]] void* site_##name([[maybe_unused]] void* old, size_t size) { \
    return opaque<void*>(allocation);                                                       \
  }                                                                                         \
  READER(read_##name##_blindly, "sub %1,%0; and $-8,%0; mov (%0),%0",                       \
         opaque(-reinterpret_cast<uintptr_t>(block)))
// NOLINTEND(bugprone-macro-parentheses)

SITE(malloc, std::malloc(size))
SITE(calloc, std::calloc(1, size))
SITE(aligned, std::aligned_alloc(64, size))
SITE(new, ::operator new(size))
SITE(mmap, mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))
SITE(realloc, std::realloc(old, size))

namespace {

using Reader = void (*)(const void*);
enum class Release : uint8_t { kFree, kDelete, kUnmap, kUnload };

struct Site {
  const char* name;
  void* (*allocate)(void*, size_t);
  Reader own_reader;
  Release release = Release::kFree;
};

constexpr Site kReallocSite = {"site_realloc", site_realloc, read_realloc_blindly};
constexpr std::array<Site, 5> kSites = {
    {{"site_malloc", site_malloc, read_malloc_blindly},
     {"site_calloc", site_calloc, read_calloc_blindly},
     {"site_aligned", site_aligned, read_aligned_blindly},
     {"site_new", site_new, read_new_blindly, Release::kDelete},
     {"site_mmap", site_mmap, read_mmap_blindly, Release::kUnmap}}};

struct Object {
  void* start = nullptr;
  size_t size = 0;
  const char* name = nullptr;
  Reader own_reader = nullptr;
  Release release = Release::kFree;
  void* library = nullptr;
  uint64_t death_ns = 0;
};

struct Visit {
  uint64_t start_ns;
  uint64_t end_ns;
  uint64_t lifetime_us;
  const char* object;
};

std::array<Visit, 1 << 20> visits;

class Turnover {
 public:
  Turnover(uint64_t seed, std::string plugins) : random_(seed), plugins_(std::move(plugins)) {}

  /// Gives each lifetime from 10 us to 1 s the same share of the time, in spells of 4 ms.
  void run(uint64_t cpu_ms, bool may_fork) {
    constexpr uint64_t kSpellNs = 4'000'000;
    while (clock_ns(CLOCK_PROCESS_CPUTIME_ID) < cpu_ms * 1'000'000) {
      const size_t decade = below(objects_.size());
      uint64_t lifetime_us = 10;
      for (size_t i = 0; i < decade; ++i) lifetime_us *= 10;
      for (const uint64_t end_ns = clock_ns() + kSpellNs; clock_ns() < end_ns;) {
        Object& object = objects_[decade];
        if (clock_ns() >= object.death_ns) replace(object, lifetime_us);
        visit(object, std::min(object.death_ns, end_ns), lifetime_us);
      }
      if (lifetime_us <= 1000) release(objects_[decade]);
      if (may_fork && below(60) == 0) fork_child();
    }
    write_truth();
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }

  void fork_child() {
    const uint64_t seed = random_();
    if (fork() != 0) return;
    random_.seed(seed);
    visit_count_ = 0;
    run(40, false);
    _exit(0);
  }

  void replace(Object& object, uint64_t lifetime_us) {
    // The large size gets a mapping of its own, which fits where a library's table was.
    constexpr std::array<size_t, 4> kSizes = {kReadBytes, kReadBytes, 3 * kReadBytes, 200 << 10};
    const size_t size = kSizes[below(kSizes.size())];
    const bool reallocates = object.release == Release::kFree && below(4) == 0;
    if (!reallocates) release(object);
    if (!reallocates && lifetime_us >= 1000 && below(3) == 0) {
      object = from_library(size);
    } else {
      const Site& site = reallocates ? kReallocSite : kSites[below(kSites.size())];
      object = {site.allocate(object.start, size), size, site.name, site.own_reader, site.release};
    }
    object.death_ns = clock_ns() + lifetime_us * 1000;
  }

  /// A library's global, or a block that outlives the library that allocated it.
  Object from_library(size_t size) {
    const bool first = below(2) == 0;
    const std::string path = plugins_ + (first ? "/turnover_a.so" : "/turnover_b.so");
    void* library = dlopen(path.c_str(), RTLD_NOW);
    if (library == nullptr) std::abort();
    if (below(2) == 0) {
      const char* name = first ? "table_a" : "table_b";
      char* middle = static_cast<char*>(dlsym(library, name)) + (128 << 10);
      return {middle, 0, name, nullptr, Release::kUnload, library};
    }
    const char* name = first ? "site_a" : "site_b";
    void* block = reinterpret_cast<void* (*)(size_t)>(dlsym(library, name))(size);
    dlclose(library);
    return {block, size, name};
  }

  static void release(Object& object) {
    if (object.release == Release::kFree) std::free(object.start);
    if (object.release == Release::kDelete) ::operator delete(object.start);
    if (object.release == Release::kUnmap) munmap(object.start, object.size);
    if (object.release == Release::kUnload) dlclose(object.library);
    object = {};
  }

  void visit(const Object& object, uint64_t until_ns, uint64_t lifetime_us) {
    const std::array<Reader, 4> readers = {read_keeping_address, read_keeping_base,
                                           read_keeping_pointer, object.own_reader};
    const Reader read = readers[below(object.own_reader != nullptr ? 4 : 3)];
    Visit& noted = visits.at(visit_count_++) = {clock_ns(), 0, lifetime_us, object.name};
    do {
      read(object.start);
      noted.end_ns = clock_ns();
    } while (noted.end_ns < until_ns);
  }

  void write_truth() const {
    std::FILE* file = std::fopen(("truth." + std::to_string(getpid())).c_str(), "w");
    if (file == nullptr) std::abort();
    for (size_t i = 0; i < visit_count_; ++i) {
      const auto& [start_ns, end_ns, lifetime_us, object] = visits[i];
      if (std::fprintf(file, "%lu %lu %lu %s\n", start_ns, end_ns, lifetime_us, object) < 0) break;
    }
    if (std::fclose(file) != 0) std::abort();
  }

  std::mt19937_64 random_;
  std::string plugins_;
  std::array<Object, 6> objects_;  ///< By the decade of their lifetime.
  size_t visit_count_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  mallopt(M_MMAP_THRESHOLD, 128 << 10);
  Turnover(std::stoull(argv[1]), argv[3]).run(std::stoull(argv[2]), true);
  int failures = 0;
  for (int status = 0; wait(&status) > 0;) failures += status != 0 ? 1 : 0;
  return failures;
}

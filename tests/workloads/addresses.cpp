// Accesses whose addresses take more than a look at the registers.
// usage: addresses overwritten|thread-local|stack|remapped|generated|family

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <string_view>
#include <thread>

constexpr size_t kLinks = 1 << 21;

std::array<const void*, kLinks> first_links;
std::array<const void*, kLinks> second_links;
thread_local volatile uint64_t thread_counter;
volatile uint64_t global_counter;

[[gnu::noinline]] const void* follow_links(const void* link) {
#ifdef __x86_64__
  for (int i = 0; i < 4; ++i) asm volatile("mov (%0), %0\n\tmov (%0), %0" : "+r"(link));
#endif
  return link;
}

namespace {

template <class Work>
void for_a_while(const Work& work) {
  timespec now = {};
  while (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) == 0 && now.tv_sec == 0 &&
         now.tv_nsec < 250'000'000) {
    for (int i = 0; i < 10'000; ++i) work();
  }
}

/// Each array links into the other, so what a load leaves in its register is in the wrong object.
void overwritten() {
  for (size_t i = 0; i < kLinks; ++i) {
    first_links[i] = &second_links[(i * 1664525 + 1013904223) % kLinks];
    second_links[i] = &first_links[(i * 22695477 + 2) % kLinks];
  }
  const void* link = first_links.data();
  for_a_while([&] { link = follow_links(link); });
  global_counter = reinterpret_cast<uintptr_t>(link);
}

/// The kernel reports no mapping for where mremap moves memory to.
void remapped() {
  constexpr size_t kBytes = 64 << 20;
  void* small = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  auto* bytes = static_cast<volatile char*>(mremap(small, 4096, kBytes, MREMAP_MAYMOVE));
  size_t at = 0;
  for_a_while([&] { bytes[at = (at + 4160) % kBytes] = 1; });
}

void generated() {
  // mov ecx,100; again: lock inc qword [rdi]; dec ecx; jnz again; ret
  constexpr std::string_view kCode("\xb9\x64\0\0\0\xf0\x48\xff\x07\xff\xc9\x75\xf8\xc3", 14);
  void* page =
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memcpy(page, kCode.data(), kCode.size());
  for_a_while([&] { reinterpret_cast<void (*)(volatile uint64_t*)>(page)(&global_counter); });
}

void count_globally() {
  for_a_while([] { __atomic_fetch_add(&global_counter, 1, __ATOMIC_SEQ_CST); });
}

/// A thread, a forked child and an exec, with the same work each.
void family(const char* self) {
  std::thread([] {
    pthread_setname_np(pthread_self(), "worker");
    count_globally();
  }).join();
  for (const bool execs : {false, true}) {
    if (fork() != 0) {
      wait(nullptr);
      continue;
    }
    if (execs) execl(self, self, "count", nullptr);
    count_globally();
    _exit(0);
  }
}

}  // namespace

[[gnu::noinline]] void count_in_frame() {
  uint64_t local = 0;
  for (int i = 0; i < 20; ++i) __atomic_fetch_add(&local, 1, __ATOMIC_SEQ_CST);
}

int main(int argc, char** argv) {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  if (mode == "overwritten") overwritten();
  if (mode == "thread-local")
    for_a_while([] { __atomic_fetch_add(&thread_counter, 1, __ATOMIC_SEQ_CST); });
  if (mode == "stack") for_a_while(count_in_frame);
  if (mode == "remapped") remapped();
  if (mode == "generated") generated();
  if (mode == "count") count_globally();
  if (mode == "family") family(argv[0]);
}

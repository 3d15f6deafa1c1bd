// A plug-in with an operator new of its own, which the C++ library that it brings along uses too.

#include <cstdio>
#include <cstdlib>

static int calls = 0;

[[gnu::noinline]] void* operator new(size_t size) {
  ++calls;
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* block) noexcept {
  std::free(block);
}
[[gnu::noinline]] void operator delete(void* block, size_t /*size*/) noexcept {
  std::free(block);
}

#ifdef WITH_MALLOC
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" void* __libc_malloc(size_t size);
extern "C" void* malloc(size_t size) noexcept {
  return __libc_malloc(size);
}
#endif

extern "C" void run(void* /*unused*/) {
  int* volatile one = new int;
  int* volatile many = new int[100];
  delete one;
  delete[] many;
  std::printf("%d calls\n", calls);
}

#include "gate/reference.h"

#include <sys/mman.h>

#include <ctime>

#include "base/clock.h"
#include "base/error.h"

namespace memprof::gate {
namespace {

constexpr int kReferenceWordBits = 25;
constexpr size_t kReferenceWords = size_t{1} << kReferenceWordBits;
constexpr size_t kReferenceBytes = kReferenceWords * sizeof(uint64_t);

uint64_t thread_cpu_ns() {
  timespec now = {};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * kSecondNs + now.tv_nsec;
}

}  // namespace

MemoryReference::MemoryReference()
    : words_(static_cast<uint64_t*>(::mmap(nullptr, kReferenceBytes, PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
  if (words_ == MAP_FAILED) {
    fail("cannot map 256 MiB for the memory reference: {}; raise the limit, or give --no-reference",
         errno_text());
  }
  ::madvise(words_, kReferenceBytes, MADV_HUGEPAGE);
  ::madvise(words_, kReferenceBytes, MADV_DONTFORK);
  // Each page differs, so that no hypervisor merges them.
  constexpr size_t kPageWords = 512;
  for (size_t i = 0; i < kReferenceWords; i += kPageWords) words_[i] = i + 1;
}

MemoryReference::~MemoryReference() {
  ::munmap(words_, kReferenceBytes);
}

double MemoryReference::load_ns() {
  const volatile uint64_t* words = words_;
  uint64_t random = random_;
  const auto gather = [&](uint64_t loads) {
    const uint64_t start_ns = thread_cpu_ns();
    for (uint64_t i = 0; i < loads; ++i) {
      random = random * 6364136223846793005U + 1442695040888963407U;
      static_cast<void>(words[random >> (64 - kReferenceWordBits)]);
    }
    return static_cast<double>(thread_cpu_ns() - start_ns) / static_cast<double>(loads);
  };
  // First put out of the caches whatever the program left there.
  gather(1 << 19);
  const double time_ns = gather(1 << 21);
  random_ = random;
  return time_ns;
}

}  // namespace memprof::gate

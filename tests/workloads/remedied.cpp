// Uses the blocks of one site in every way that malloc allows, and prints a sum of their contents.
// With "picky", it fails unless they have the size that glibc gives them.

#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <thread>
#include <vector>

namespace {

constexpr size_t kSmallBytes = 40;
constexpr size_t kLargeBytes = 40 << 20;

std::atomic<bool> blocks_have_headers;

void require(bool holds) {
  if (!holds) std::abort();
}

/// Long enough for samples to find the blocks.
uint64_t read_often(const std::vector<char*>& blocks, size_t bytes, size_t reads) {
  uint64_t sum = 0;
  for (size_t i = 0; i < reads; ++i) {
    volatile char* byte = blocks[i * 7919 % blocks.size()] + i * 4099 % bytes;
    const char value = *byte;
    *byte = value;
    sum += value;
  }
  return sum;
}

}  // namespace

extern "C" [[gnu::noinline]] char* small_block(size_t alignment) {
  auto* block = static_cast<char*>(operator new(kSmallBytes, std::align_val_t(alignment)));
  require(reinterpret_cast<uintptr_t>(block) % alignment == 0 &&
          malloc_usable_size(block) >= kSmallBytes);
  return static_cast<char*>(std::memset(block, 3, malloc_usable_size(block)));
}

extern "C" [[gnu::noinline]] char* large_block() {
  auto* block = static_cast<char*>(std::calloc(1, kLargeBytes));
  require(block != nullptr && *static_cast<volatile char*>(block + kLargeBytes / 2) == 0);
  return static_cast<char*>(std::memset(block, 5, kLargeBytes));
}

extern "C" [[gnu::noinline]] char* mapped_block() {
  auto* block = static_cast<char*>(
      mmap(nullptr, kLargeBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  require(block != MAP_FAILED && block[kLargeBytes / 2] == 0);
  return static_cast<char*>(std::memset(block, 7, kLargeBytes));
}

namespace {

uint64_t use_small_blocks() {
  std::vector<char*> blocks(50'000);
  for (size_t i = 0; i < blocks.size(); ++i) blocks[i] = small_block(i % 50 == 0 ? 16 : 8);
  blocks_have_headers = malloc_usable_size(blocks[1]) % 16 == 8;
  uint64_t sum = read_often(blocks, kSmallBytes, 3'000'000);
  for (size_t i = 0; i < blocks.size(); i += 50)
    operator delete(blocks[i], kSmallBytes, std::align_val_t(16));
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (i % 50 == 0) continue;
    auto* moved = static_cast<char*>(std::realloc(blocks[i], i % 3 == 0 ? 8 : 2000));
    sum += moved[i % 3 == 0 ? 7 : kSmallBytes - 1];
    std::free(moved);
  }
  return sum;
}

uint64_t use_large_blocks() {
  uint64_t sum = 0;
  for (int turn = 0; turn < 3; ++turn) {
    char* block = large_block();
    char* mapping = mapped_block();
    sum += read_often({block, mapping}, kLargeBytes, 500'000);
    if (turn == 2) {
      block = static_cast<char*>(std::realloc(block, 2 * kLargeBytes));
      munmap(mapping + 4096, kLargeBytes - 4096);
      sum += block[kLargeBytes - 1] + *mapping;
    }
    std::free(block);
    munmap(mapping, kLargeBytes);
  }
  return sum;
}

}  // namespace

int main(int count, char** /*arguments*/) {
  uint64_t theirs = 0;
  char* handed_over = small_block(8);
  std::thread other([&] {
    std::free(handed_over);
    theirs = use_small_blocks();
  });
  char* inherited = small_block(64);
  const pid_t child = fork();
  if (child == 0) {
    std::free(inherited);
    _exit(*small_block(8));
  }
  const uint64_t sum = use_small_blocks() + use_large_blocks();
  other.join();
  int status = 0;
  waitpid(child, &status, 0);
  std::printf("%lu %d %d\n", sum + theirs, WEXITSTATUS(status), *inherited);
  if (count == 1) return 0;
  return blocks_have_headers ? 0 : 9;
}

// An allocator in the executable, which maps its pool before any library is initialised, and
// cannot be re-entered.

#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

static char* pool;
static volatile int is_locked;

__attribute__((noinline)) void* malloc(size_t size) {
  if (is_locked) _exit(1);
  is_locked = 1;
  if (!pool) pool = mmap(NULL, 1 << 24, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  void* block = pool;
  pool += (size + 15) / 16 * 16;
  is_locked = 0;
  return block;
}

void free(void* block) {
  (void)block;
}

static void* volatile first_block;
static void allocate_early(void) {
  first_block = malloc(1);
}
__attribute__((section(".preinit_array"), used)) static void (*early)(void) = allocate_early;

int main(void) {
  return first_block == NULL;
}

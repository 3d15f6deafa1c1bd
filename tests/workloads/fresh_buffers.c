// Usage: fresh_buffers fresh|huge|calls
//
// Fills large buffers, or makes system calls, and prints the nanoseconds of CPU time that it would
// have saved by reusing one buffer.

#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { kBytes = 48 << 20 };

static double cpu_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

__attribute__((noinline)) static char* take_buffer(int huge) {
  char* buffer = mmap(NULL, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (buffer == MAP_FAILED) abort();
  madvise(buffer, kBytes, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  return buffer;
}

__attribute__((noinline)) static void fill(volatile char* buffer) {
  for (size_t i = 0; i < kBytes; i += 256) buffer[i] = 1;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const int huge = strcmp(argv[1], "huge") == 0;
  double saved_ns = 0;
  while (cpu_ns() < 5e8) {
    if (strcmp(argv[1], "calls") == 0) {
      for (int i = 0; i < 1000; ++i) syscall(SYS_getppid);
      continue;
    }
    const double start_ns = cpu_ns();
    char* buffer = take_buffer(huge);
    fill(buffer);
    const double filled_ns = cpu_ns();
    fill(buffer);
    const double reuse_ns = cpu_ns() - filled_ns;
    munmap(buffer, kBytes);
    saved_ns += cpu_ns() - start_ns - 2 * reuse_ns;
  }
  printf("%.0f\n", saved_ns);
  return 0;
}

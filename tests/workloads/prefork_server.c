// Starts two workers that count in shared memory, prints "ready", and waits until it is ended.

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(void) {
  volatile uint64_t* counts =
      mmap(NULL, 1 << 25, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  for (uint64_t worker = 1; worker <= 2; ++worker) {
    if (fork() != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(120);
    for (uint64_t state = worker;; state = state * 6364136223846793005 + 1) ++counts[state >> 42];
  }
  puts("ready");
  (void)fflush(stdout);
  sleep(120);
}

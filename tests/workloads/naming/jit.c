// Runs x86-64 code that it generated, and names it in /tmp/perf-PID.map only afterwards.

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

int main(void) {
  static const unsigned char kLoop[] = {0xff, 0xcf, 0x75, 0xfc, 0xc3};  // 1: dec edi; jnz 1b; ret
  void* code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, kLoop, sizeof kLoop);
  if (mprotect(code, 4096, PROT_READ | PROT_EXEC) != 0) return 1;
  while (clock() < CLOCKS_PER_SEC / 4) ((void (*)(int))code)(1000000);

  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "w");
  fprintf(map, "%lx %zx JS:*spin app.js:1\n", (unsigned long)code, sizeof kLoop);
  printf("%s", path);
  return fclose(map);
}

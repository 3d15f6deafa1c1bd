// An arena with a named block in it, and a stretch that is not to be recorded.

#include <memprof/annotate.h>
#include <stdio.h>
#include <stdlib.h>

#include "workloads/heap/spin.h"

int main(void) {
  char* arena = (char*)calloc(1, 4096);
  memprof_pause();
  memprof_name_block(arena, 4096, "warm-up");
  spin_on(arena, 0.1);
  memprof_name_block(arena, 4096, "arena");
  memprof_resume();

  memprof_name_block(arena + 1024, 64, "order pool");
  spin_on(arena + 1024, 0.1);
  memprof_forget_block(arena + 1024);
  spin_on(arena + 1024, 0.1);
  free(arena);
  puts("done");
  return 0;
}

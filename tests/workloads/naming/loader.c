// Loads each library in turn, runs it and unloads it, so that the next takes the same addresses.
// With -d it deletes each library, and itself, while they are in use.

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char** argv) {
  const int deletes = argc > 1 && strcmp(argv[1], "-d") == 0;
  for (int index = 1 + deletes; index < argc; ++index) {
    void* library = dlopen(argv[index], RTLD_NOW);
    if (library == NULL) return fputs(dlerror(), stderr);
    long (*walk)(long) = (long (*)(long))dlsym(library, "library_walk");
    for (int half = 0; half < 2; ++half) {
      for (clock_t end = clock() + CLOCKS_PER_SEC / 8; clock() < end;) walk(100000);
      if (deletes) unlink(argv[index]);
    }
    dlclose(library);
  }
  if (deletes) unlink(argv[0]);
  return 0;
}

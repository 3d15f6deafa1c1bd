// Starts a program in each way that there is. A bare name is looked for in $PATH where that
// applies. usage: harm_launcher PATH NAME

#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "scenario.h"

static void await(void) {
  int status = 0;
  REQUIRE(wait(&status) > 0 && status == 0);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  char* const path = argv[1];
  char* const name = argv[2];
  char* const arguments[] = {name, NULL};
  char* const nothing[] = {NULL};
  for (int way = 0; way < 6; ++way) {
    if (fork() == 0) {
      if (way == 0) execv(path, arguments);
      if (way == 1) execlp(name, name, NULL);
      if (way == 2) execve(path, arguments, nothing);
      if (way == 3) fexecve(open(path, O_RDONLY), arguments, environ);
      if (way == 4) syscall(SYS_execve, path, arguments, environ);
      if (way == 5) syscall(SYS_execveat, AT_FDCWD, path, arguments, environ, 0);
      _exit(1);
    }
    await();
  }
  REQUIRE(posix_spawn(NULL, path, NULL, NULL, arguments, environ) == 0);
  await();
  REQUIRE(posix_spawnp(NULL, name, NULL, NULL, arguments, environ) == 0);
  await();
  REQUIRE(system(path) == 0);
  REQUIRE(pclose(popen(path, "w")) == 0);
  return 0;
}

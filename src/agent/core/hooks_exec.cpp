// Every way to start a program. The C library's own call one another out of the agent's sight.

#include <alloca.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "agent/core/agent.h"
#include "agent/core/environment.h"
#include "agent/core/next.h"

namespace memprof::agent {
namespace {

/// Gathers the arguments of execl and its kin.
int exec_list(int (*exec)(const char*, Strings, Strings), const char* file, const char* first,
              va_list rest, bool has_environment) {
  va_list counting;
  va_copy(counting, rest);
  size_t count = 0;
  for (const char* next = first; next != nullptr; next = va_arg(counting, const char*)) ++count;
  va_end(counting);
  auto** arguments = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i <= count; ++i) arguments[i] = va_arg(rest, char*);
  return exec(file, arguments, has_environment ? va_arg(rest, Strings) : environ);
}

}  // namespace

MEMPROF_INTERPOSE int execve(const char* path, Strings arguments, Strings environment) noexcept {
  return with_environment({AT_FDCWD, path, arguments}, environment,
                          [&](Strings e) { return next().execve(path, arguments, e); });
}

MEMPROF_INTERPOSE int execvpe(const char* file, Strings arguments, Strings environment) noexcept {
  return with_environment({AT_FDCWD, file, arguments, true}, environment,
                          [&](Strings e) { return next().execvpe(file, arguments, e); });
}

MEMPROF_INTERPOSE int fexecve(int fd, Strings arguments, Strings environment) noexcept {
  return with_environment({fd, "", arguments}, environment,
                          [&](Strings e) { return next().fexecve(fd, arguments, e); });
}

/// glibc has had this bare wrapper only since 2.34.
MEMPROF_INTERPOSE int execveat(int folder, const char* path, Strings arguments, Strings environment,
                               int flags) noexcept {
  return static_cast<int>(::syscall(SYS_execveat, folder, path, arguments, environment, flags));
}

MEMPROF_INTERPOSE int execv(const char* path, Strings arguments) noexcept {
  return execve(path, arguments, environ);
}

MEMPROF_INTERPOSE int execvp(const char* file, Strings arguments) noexcept {
  return execvpe(file, arguments, environ);
}

#define MEMPROF_EXEC_LIST(name, exec, has_environment)                            \
  MEMPROF_INTERPOSE int name(const char* file, const char* first, ...) noexcept { \
    va_list rest;                                                                 \
    va_start(rest, first);                                                        \
    const int result = exec_list(exec, file, first, rest, has_environment);       \
    va_end(rest);                                                                 \
    return result;                                                                \
  }
MEMPROF_EXEC_LIST(execl, execve, false)
MEMPROF_EXEC_LIST(execle, execve, true)
MEMPROF_EXEC_LIST(execlp, execvpe, false)

#define MEMPROF_SPAWN(name, is_on_path)                                                            \
  MEMPROF_INTERPOSE int name(                                                                      \
      pid_t* child, const char* file, const posix_spawn_file_actions_t* actions,                   \
      const posix_spawnattr_t* attributes, Strings arguments, Strings environment) {               \
    return with_environment({AT_FDCWD, file, arguments, is_on_path}, environment, [&](Strings e) { \
      return next().name(child, file, actions, attributes, arguments, e);                          \
    });                                                                                            \
  }
MEMPROF_SPAWN(posix_spawn, false)
MEMPROF_SPAWN(posix_spawnp, true)

MEMPROF_INTERPOSE int system(const char* command) {
  prepare_for_shell();
  return next().system(command);
}

MEMPROF_INTERPOSE FILE* popen(const char* command, const char* direction) {
  prepare_for_shell();
  return next().popen(command, direction);
}

MEMPROF_INTERPOSE int wordexp(const char* words, void* result, int flags) {
  prepare_for_shell();
  return next().wordexp(words, result, flags);
}

}  // namespace memprof::agent

#include "support/command.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "support/paths.h"

namespace memprof::test {
namespace {

std::string contents_of(const Fd& file) {
  std::string contents(file_size(file.get()), '\0');
  read_at(file.get(), 0, contents, "captured output");
  return contents;
}

}  // namespace

Outcome run(const Arguments& command, const std::string& folder) {
  const Fd out = open_scratch_file();
  const Fd err = open_scratch_file();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, out.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err.get(), STDERR_FILENO);
  if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());

  std::vector<char*> argv;
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  pid_t pid = 0;
  const int error = ::posix_spawnp(&pid, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail_file("run", command[0], error);

  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(pid, &status, 0));
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), contents_of(out),
          contents_of(err)};
}

Outcome run_shell(const std::string& script, const std::string& folder) {
  return run({"bash", "-c", script}, folder);
}

Outcome run_memprof(const Arguments& arguments, const std::string& folder) {
  return run(Arguments{memprof_path()} + arguments, folder);
}

Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace memprof::test

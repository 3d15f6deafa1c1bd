#include "record/sources/agent_obstacles.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstring>
#include <string_view>

#include "agent/wire/admission.h"
#include "base/error.h"
#include "base/text.h"

namespace memprof::record {
namespace {

struct ObstacleWords {
  std::string_view cause;
  std::string_view remedy;
};

/// In the order of wire::Obstacle.
constexpr std::array<ObstacleWords, wire::kObstacleCount> kObstacleWords = {{
    {"it is setuid", "record it as its owner"},
    {"it is setgid", "record it with its group"},
    {"it has file capabilities", "record it as root"},
    {"it is a 32-bit program", "build it for 64 bits"},
    {"it is for another kind of CPU", "build it for this one"},
    {"it is statically linked", "link it dynamically"},
    {"it uses musl or another C library than glibc", "build it with glibc"},
    {"it is built with a sanitizer", "build it without"},
    {"it changed its user, root or namespaces", "start memprof after that change"},
    {"it installed a seccomp filter", "turn its sandbox off"},
    {"it turned the time-stamp counter off", "leave out its PR_SET_TSC"},
    {"it limited its memory (ulimit -v or -d)",
     "raise the limit to 1 GiB, or set it for memprof too"},
    {"it called mlockall under a limit", "raise `ulimit -l` to 1 GiB"},
    {"it loaded a library that bypasses malloc's hooks, as by dlmopen", "load that with dlopen"},
    {"some of its threads got no timer", "raise `ulimit -i`"},
    {"it could not load the Zydis library", "install Zydis where it runs"},
    {"its earlier runs were too short to probe", "record with --probe"},
}};

const ObstacleWords& words_for(wire::Obstacle obstacle) {
  return kObstacleWords[static_cast<size_t>(obstacle)];
}

std::string note_on(wire::Obstacle obstacle, std::string_view program, bool sampling) {
  const std::string_view all = sampling ? "samples" : "heap names or latencies";
  std::string effect;
  if (obstacle < wire::Obstacle::kUnreachable) {
    effect = fmt::format("stayed out of {}, so that has no {}", program, all);
  } else if (obstacle == wire::Obstacle::kUnreachable) {
    effect = fmt::format("could not follow {}, so what that started has no {}", program, all);
  } else if (obstacle < wire::Obstacle::kHeapEscapes) {
    effect = fmt::format("stood down in {}, so that has no {} from then on", program, all);
  } else if (obstacle == wire::Obstacle::kHeapEscapes) {
    effect = fmt::format("names no heap blocks of {} from then on", program);
  } else {
    effect =
        fmt::format("missed {} in {}", sampling ? "samples or addresses" : "latencies", program);
  }
  return fmt::format("the agent {}: {}; {}", effect, words_for(obstacle).cause,
                     words_for(obstacle).remedy);
}

}  // namespace

std::optional<std::string> agent_obstacle(const std::string& executable,
                                          std::vector<std::string> command) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const auto obstacle = wire::ProgramFile(AT_FDCWD, executable.c_str()).obstacle(arguments.data());
  if (!obstacle) return std::nullopt;
  return std::string(words_for(*obstacle).cause);
}

void check_inherited_sandbox() {
  if (wire::sandbox_depth() == 0) return;
  // A filter cannot be read, but a child can try it: with an argument that each call refuses.
  const pid_t child = ::fork();
  if (child == 0) {
    ::prctl(PR_SET_DUMPABLE, 0);
    for (const long call : {SYS_shmget, SYS_shmat, SYS_shmctl, SYS_shmdt, SYS_madvise, SYS_mincore,
                            SYS_kill, SYS_tgkill, SYS_rt_tgsigqueueinfo, SYS_timer_create,
                            SYS_timer_settime, SYS_timer_delete, SYS_sigaltstack, SYS_getrusage,
                            SYS_nanosleep, SYS_sched_yield, SYS_fgetxattr, SYS_readlinkat}) {
      arch::raw_system_call(call, INT_MIN);
    }
    ::_exit(0);
  }
  int status = 0;
  if (child > 0) TEMP_FAILURE_RETRY(::waitpid(child, &status, 0));
  if (WIFSIGNALED(status)) {
    fail(
        "memprof runs under a seccomp filter that kills for the agent's system calls; start it "
        "outside that sandbox");
  }
}

std::vector<std::string> obstacle_notes(const wire::Header& header, bool sampling) {
  std::vector<std::string> notes;
  for (size_t i = 0; i < header.obstacles.size(); ++i) {
    if (header.obstacles[i].state != wire::ObstacleReport::kMet) continue;
    const auto name = header.obstacles[i].program;  // A copy, since the program can write there.
    const std::string_view program(name.data(), ::strnlen(name.data(), name.size()));
    notes.push_back(note_on(static_cast<wire::Obstacle>(i),
                            program.empty() ? "a program" : printable(program), sampling));
  }
  return notes;
}

}  // namespace memprof::record

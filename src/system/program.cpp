#include "system/program.h"

#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/text.h"

namespace memprof::system {
namespace {

constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

[[noreturn]] void fail_to_start(const std::string& name, int code) {
  const bool exists = name.find('/') != std::string::npos && ::access(name.c_str(), F_OK) == 0;
  std::string remedy = "check that it is a program for this machine";
  if (code == EACCES) remedy = "make it executable with chmod +x";
  if (code == ENOENT && exists) remedy = "install the interpreter that it names";
  if (code == ENOENT && !exists) {
    remedy = ::access(name.c_str(), X_OK) == 0 ? fmt::format("did you mean ./{}?", name)
                                               : "check its name and PATH";
  }
  throw StartError(fmt::format("cannot run {}: {}; {}", name, errno_text(code), remedy),
                   code == ENOENT ? kNotFound : kCannotRun);
}

int why_not_executable(const std::string& path) {
  struct stat status = {};
  if (::stat(path.c_str(), &status) != 0) return ENOENT;
  if (S_ISDIR(status.st_mode)) return EISDIR;
  return ::access(path.c_str(), X_OK) == 0 ? 0 : EACCES;
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

std::string find_executable(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (const int code = why_not_executable(name)) fail_to_start(name, code);
    return name;
  }
  const char* path = std::getenv("PATH");
  int failure = ENOENT;
  for (const std::string_view folder : split(path != nullptr ? path : "/bin:/usr/bin", ':')) {
    std::string candidate = fmt::format("{}/{}", folder, name);
    const int code = why_not_executable(candidate);
    if (code == 0) return candidate;
    if (code == EACCES) failure = code;
  }
  fail_to_start(name, failure);
}

SignalInbox::SignalInbox() {
  // An ignored SIGCHLD would discard the program's exit status.
  const struct sigaction by_default = {};
  ::sigaction(SIGCHLD, &by_default, &inherited_child_action_);
  sigset_t mask;
  sigemptyset(&mask);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD, SIGPIPE, SIGXFSZ}) {
    sigaddset(&mask, number);
  }
  ::pthread_sigmask(SIG_BLOCK, &mask, &inherited_mask_);
  fd_ = Fd(::signalfd(-1, &mask, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) fail_file("open", "a descriptor for signals");
}

SignalInbox::~SignalInbox() {
  while (take()) {
  }
  restore();
}

std::optional<SignalInbox::Interrupt> SignalInbox::take() {
  signalfd_siginfo info = {};
  while (::read(fd_.get(), &info, sizeof info) == sizeof info) {
    const auto number = static_cast<int>(info.ssi_signo);
    // These only wake the recorder, or come with a write that has failed.
    if (number == SIGCHLD || number == SIGPIPE || number == SIGXFSZ) continue;
    return Interrupt{number, info.ssi_code == SI_KERNEL};
  }
  return std::nullopt;
}

void SignalInbox::restore() const {
  ::sigaction(SIGCHLD, &inherited_child_action_, nullptr);
  ::pthread_sigmask(SIG_SETMASK, &inherited_mask_, nullptr);
}

Program::Program(const std::string& executable, const std::vector<std::string>& command,
                 const std::vector<std::string>& environment, const SignalInbox& signals)
    : name_(command.front()) {
  std::array<int, 2> ends = {};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_file("open", "a channel to the program");
  }
  channel_ = Fd(ends[0]);
  const Fd far_end(ends[1]);
  const std::vector<char*> argv = c_strings(command);
  const std::vector<char*> envp = c_strings(environment);
  pid_ = ::fork();
  if (pid_ < 0) fail("cannot fork: {}; check the process limit (ulimit -u)", errno_text());
  if (pid_ > 0) return;

  ::close(ends[0]);
  char go = 0;
  if (TEMP_FAILURE_RETRY(::read(ends[1], &go, 1)) == 1) {
    signals.restore();
    // Unlike execve, this gives a script without a #! line to the shell, as a shell would.
    ::execvpe(executable.c_str(), argv.data(), envp.data());
    const int code = errno;
    ::send(ends[1], &code, sizeof code, MSG_NOSIGNAL);
  }
  ::_exit(kNotFound);
}

Program::~Program() {
  if (!channel_) return;
  ::kill(pid_, SIGKILL);
  reap();
}

void Program::release() {
  ::send(channel_.get(), "", 1, MSG_NOSIGNAL);
  int code = 0;
  if (TEMP_FAILURE_RETRY(::read(channel_.get(), &code, sizeof code)) > 0)
    fail_to_start(name_, code);
  channel_ = Fd();
}

bool Program::ended() const {
  siginfo_t info = {};
  return ::waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

int Program::reap() {
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(pid_, &status, 0));
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace memprof::system

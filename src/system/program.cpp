#include "system/program.h"

#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/text.h"
#include "system/signal_relay.h"

namespace memprof::system {
namespace {

constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

int last_late_signal = 0;
bool interrupted = false;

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

std::vector<std::string> own_environment() {
  std::vector<std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) environment.emplace_back(*entry);
  return environment;
}

Program::Program(const std::string& executable, const std::vector<std::string>& command,
                 const std::vector<std::string>& environment, const SignalInbox& signals,
                 const Streams& streams)
    : signals_(signals), name_(command.front()), ended_(::eventfd(0, EFD_CLOEXEC)) {
  std::array<int, 2> ends = {};
  if (!ended_ || ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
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
    for (const int fd : kOwnStreams) {
      if (streams[fd] != fd) ::dup2(streams[fd], fd);
    }
    // Unlike execve, this gives a script without a #! line to the shell, as a shell would.
    ::execvpe(executable.c_str(), argv.data(), envp.data());
    const int code = errno;
    ::send(ends[1], &code, sizeof code, MSG_NOSIGNAL);
  }
  ::_exit(kNotFound);
}

Program::~Program() {
  if (!channel_) return;
  relay_.reset();
  ::kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

void Program::release() {
  relay_ = std::make_unique<SignalRelay>(signals_, pid_, ended_.get());
  ::send(channel_.get(), "", 1, MSG_NOSIGNAL);
  int code = 0;
  if (TEMP_FAILURE_RETRY(::read(channel_.get(), &code, sizeof code)) > 0)
    fail_to_start(name_, code);
  channel_ = Fd();
}

bool Program::ended() const {
  return child_is(pid_, WEXITED);
}

int Program::reap() {
  const bool saw_ctrl_c = relay_->finish();
  relay_.reset();
  int status = 0;
  TEMP_FAILURE_RETRY(::wait4(pid_, &status, 0, &usage_));
  interrupted = saw_ctrl_c && WIFSIGNALED(status) && WTERMSIG(status) == SIGINT;
  last_late_signal = 0;
  while (const auto signal = signals_.take()) {
    const auto number = static_cast<int>(signal->ssi_signo);
    if (ends_by_default(number)) last_late_signal = number;
    interrupted = interrupted || is_ctrl_c(*signal);
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int late_signal() {
  return last_late_signal;
}

void end_if_interrupted() {
  if (!interrupted) return;
  static_cast<void>(std::signal(SIGINT, SIG_DFL));
  if (::raise(SIGINT) == 0) let_signal_act(SIGINT);
}

}  // namespace memprof::system

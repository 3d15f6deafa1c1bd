#include "system/signal_witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "system/process_status.h"

namespace memprof::system {
namespace {

/// `pkill memprof` and `kill $(pidof memprof)` must not find the witness, or their signal would be
/// taken for one to the group. They go by a process's name, its arguments and its executable.
void take_witness_name(const ProcessStatus& status) {
  constexpr std::string_view kName = "signal-witness";
  const std::span arguments(reinterpret_cast<char*>(status.arguments_start),
                            status.arguments_end - status.arguments_start);
  std::ranges::fill(arguments, '\0');
  if (arguments.size() > kName.size()) std::ranges::copy(kName, arguments.begin());
  ::prctl(PR_SET_NAME, kName.data());
  ::prctl(PR_SET_DUMPABLE, 0);  // Hides /proc/PID/exe from all but root.
}

/// The witness must not keep open what memprof closes, such as a socket that the agent waits on.
void close_all_but(int one, int other) {
  constexpr int kUsualLimit = 1024;
  const int highest = std::max(one, other);
  const bool closed_rest = ::syscall(SYS_close_range, highest + 1, ~0U, 0) == 0;  // Linux 5.9.
  for (int fd = 0; fd < (closed_rest ? highest : std::max(highest, kUsualLimit)); ++fd) {
    if (fd != one && fd != other) ::close(fd);
  }
}

/// Sends each signal as it comes, and answers each question with signal 0 once none is pending.
[[noreturn]] void bear_witness(int signals, int channel) {
  sigset_t all;
  sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
  while (true) {
    std::array<pollfd, 2> waits = {{{channel, POLLIN, 0}, {signals, POLLIN, 0}}};
    ::poll(waits.data(), waits.size(), -1);
    const bool asked = waits[0].revents != 0;
    if (char question = 0; asked && ::read(channel, &question, 1) != 1) ::_exit(0);
    Signal signal = {};
    while (::read(signals, &signal, sizeof signal) == sizeof signal)
      ::send(channel, &signal, sizeof signal, MSG_NOSIGNAL);
    signal = {};
    if (asked) ::send(channel, &signal, sizeof signal, MSG_NOSIGNAL);
  }
}

}  // namespace

SignalWitness::SignalWitness(const SignalInbox& inbox) {
  const ProcessStatus status = read_process_status(::getpid()).value_or(ProcessStatus{});
  std::array<int, 2> ends = {};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  Fd near_end(ends[0]);
  const Fd far_end(ends[1]);
  pid_ = ::fork();
  if (pid_ > 0) channel_ = std::move(near_end);
  if (pid_ != 0) return;
  close_all_but(inbox.fd(), ends[1]);
  take_witness_name(status);
  bear_witness(inbox.fd(), ends[1]);
}

SignalWitness::~SignalWitness() {
  if (pid_ <= 0) return;
  ::kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

std::vector<Signal> SignalWitness::report() {
  constexpr int kPatienceMs = 100;
  std::vector<Signal> signals;
  if (channel_) ::send(channel_.get(), "", 1, MSG_NOSIGNAL);
  while (channel_) {
    // A SIGSTOP to the group stops the witness too, and a SIGCONT may have come for memprof alone.
    if (pollfd answer = {channel_.get(), POLLIN, 0}; ::poll(&answer, 1, kPatienceMs) <= 0) {
      ::kill(pid_, SIGCONT);
      continue;
    }
    Signal signal = {};
    if (::read(channel_.get(), &signal, sizeof signal) != sizeof signal) channel_ = Fd();
    if (signal.ssi_signo == 0) break;
    if (static_cast<pid_t>(signal.ssi_pid) != ::getpid()) signals.push_back(signal);
  }
  return signals;
}

}  // namespace memprof::system

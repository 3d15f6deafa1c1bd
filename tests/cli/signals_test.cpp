// Signals to a running memprof: each reaches the program once, and none harms the recording.

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/file.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

/// Runs memprof as the foreground job of a terminal of its own, which also takes its output.
class Job : public testing::Test {
 protected:
  void start(const Arguments& arguments, const Arguments& default_signals = {}) {
    const Arguments command = Arguments{memprof_path()} + arguments +
                              Arguments{"--", workload_path("signal_log")} + default_signals;
    std::vector<char*> argv;
    for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
    argv.push_back(nullptr);
    int near_end = -1;
    shell_ = ::forkpty(&near_end, nullptr, nullptr, nullptr);
    ASSERT_GE(shell_, 0);
    if (shell_ == 0) act_as_shell(argv.data());
    terminal_ = Fd(near_end);
    memprof = std::stoi(line_after("job "));
    program = std::stoi(line_after("ready "));
  }

  void TearDown() override {
    if (shell_ <= 0) return;
    if (memprof > 0 && !ended_) ::kill(-memprof, SIGKILL);
    ::waitpid(shell_, nullptr, 0);
  }

  /// The next line that is not one of memprof's messages.
  std::string next_line() {
    std::string line;
    pollfd input = {terminal_.get(), POLLIN, 0};
    for (char letter = 0; ::poll(&input, 1, 30'000) > 0 && ::read(input.fd, &letter, 1) == 1;) {
      if (letter != '\n') line += letter == '\r' ? "" : std::string(1, letter);
      if (letter == '\n' && line.starts_with("memprof: ")) line.clear();
      if (letter == '\n' && !line.empty()) break;
    }
    ended_ = ended_ || line.starts_with("exited") || line.starts_with("killed");
    return line;
  }

  void type(char key) { ASSERT_EQ(::write(terminal_.get(), &key, 1), 1); }

  /// Signals are passed on in order, so any second copy would come before this one.
  void expect_once(int number) {
    EXPECT_EQ(next_line(), std::to_string(number));
    ::sigqueue(memprof, SIGRTMAX - 1, {.sival_int = number});
    EXPECT_EQ(next_line(), fmt::format("{}={}", SIGRTMAX - 1, number));
  }

  void expect_whole_recording() {
    const Outcome report = run_memprof({"report"}, folder.path());
    EXPECT_EQ(report.status, 0);
    EXPECT_THAT(report.err, Not(testing::HasSubstr("cut short")));
  }

  void end_program() {
    ::kill(memprof, SIGRTMAX);
    EXPECT_EQ(next_line(), "exited 0");
    expect_whole_recording();
  }

  static std::vector<int> catchable_signals() {
    std::vector<int> numbers = {SIGRTMIN + 1};
    for (int number = 1; number <= SIGSYS; ++number) {
      if (number != SIGKILL && number != SIGSTOP) numbers.push_back(number);
    }
    return numbers;
  }

  TempDir folder;
  pid_t memprof = 0;
  pid_t program = 0;

 private:
  /// Starts the job in a group of its own, and prints each change of its state.
  [[noreturn]] void act_as_shell(char** argv) const {
    termios modes = {};
    ::tcgetattr(STDIN_FILENO, &modes);
    modes.c_lflag = (modes.c_lflag & ~ECHO) | NOFLSH;
    ::tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    const pid_t job = ::fork();
    if (job == 0) {
      ::setpgid(0, 0);
      static_cast<void>(std::signal(SIGTTOU, SIG_IGN));
      ::tcsetpgrp(STDIN_FILENO, ::getpid());
      for (int number = 1; number <= SIGSYS; ++number)
        static_cast<void>(std::signal(number, SIG_DFL));
      ::dprintf(STDOUT_FILENO, "job %d\n", ::getpid());
      if (::chdir(folder.path().c_str()) == 0) ::execv(argv[0], argv);
      ::_exit(1);
    }
    int status = 0;
    while (::waitpid(job, &status, WUNTRACED) == job && WIFSTOPPED(status))
      ::dprintf(STDOUT_FILENO, "stopped %d\n", WSTOPSIG(status));
    ::dprintf(STDOUT_FILENO, "%s %d\n", WIFEXITED(status) ? "exited" : "killed",
              WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    ::_exit(0);
  }

  std::string line_after(const std::string& prefix) {
    const std::string line = next_line();
    EXPECT_THAT(line, testing::StartsWith(prefix));
    return line.substr(prefix.size());
  }

  pid_t shell_ = 0;
  Fd terminal_;
  bool ended_ = false;
};

TEST_F(Job, EachSignalArrivesOnceWhetherSentToMemprofOrToTheGroup) {
  start({"record"});
  for (const int number : catchable_signals()) {
    for (const pid_t target : {memprof, -memprof, memprof}) {
      SCOPED_TRACE(fmt::format("signal {} to {}", number, target > 0 ? "memprof" : "the group"));
      ::kill(target, number);
      expect_once(number);
      ASSERT_FALSE(HasFailure());
    }
  }
  end_program();
}

TEST_F(Job, RealTimeSignalsKeepTheirNumberOrderAndValues) {
  start({"record"});
  constexpr int kBurst = 300;
  const int number = SIGRTMIN + 2;
  for (int i = 0; i < kBurst; ++i) ::sigqueue(memprof, number, {.sival_int = i});
  for (int i = 0; i < kBurst; ++i) ASSERT_EQ(next_line(), fmt::format("{}={}", number, i));
  for (int i = 0; i < kBurst; ++i) ::kill(i % 3 == 0 ? memprof : -memprof, number);
  for (int i = 1; i < kBurst; ++i) ASSERT_EQ(next_line(), std::to_string(number));
  expect_once(number);
  end_program();
}

TEST_F(Job, ACtrlCThatTheProgramHandlesChangesNothing) {
  start({"record"});
  type('\x03');
  expect_once(SIGINT);
  end_program();
}

TEST_F(Job, ACtrlCThatKillsTheProgramEndsMemprofTheSameWay) {
  start({"record"}, {std::to_string(SIGINT)});
  type('\x03');
  EXPECT_EQ(next_line(), fmt::format("killed {}", SIGINT));
  expect_whole_recording();
}

TEST_F(Job, ASigintFromAProcessGivesAnExitStatus) {
  start({"record"}, {std::to_string(SIGINT)});
  ::kill(-memprof, SIGINT);
  EXPECT_EQ(next_line(), fmt::format("exited {}", 128 + SIGINT));
}

TEST_F(Job, CtrlCEndsABaselineAndLeavesNoFile) {
  start({"baseline", "--no-reference", "-o", "base"}, {std::to_string(SIGINT)});
  type('\x03');
  EXPECT_EQ(next_line(), fmt::format("killed {}", SIGINT));
  EXPECT_FALSE(read_file(folder / "base"));
}

TEST_F(Job, StopsAndGoesOnWithTheProgram) {
  start({"record"}, {std::to_string(SIGTSTP)});
  type('\x1a');
  EXPECT_EQ(next_line(), fmt::format("stopped {}", SIGTSTP));
  ::kill(-memprof, SIGCONT);
  expect_once(SIGCONT);

  ::kill(memprof, SIGTSTP);
  EXPECT_EQ(next_line(), fmt::format("stopped {}", SIGTSTP));
  ::kill(memprof, SIGCONT);
  expect_once(SIGCONT);

  ::kill(-memprof, SIGSTOP);
  EXPECT_EQ(next_line(), fmt::format("stopped {}", SIGSTOP));
  ::kill(memprof, SIGCONT);
  expect_once(SIGCONT);
  end_program();
}

TEST_F(Job, ASignalByMemprofsNameIsPassedOn) {
  SKIP_WITHOUT_PROGRAM("pkill");
  start({"record"});
  EXPECT_EQ(run({"pkill", "-USR1", "-g", std::to_string(memprof), "memprof"}).status, 0);
  expect_once(SIGUSR1);
  EXPECT_EQ(run({"pkill", "-USR2", "-g", std::to_string(memprof), "-f", "memprof record"}).status,
            0);
  expect_once(SIGUSR2);
  end_program();
}

}  // namespace
}  // namespace memprof::test

// Prints "ready PID", and then a line for each signal that it gets: its number, and its value if it
// has one. SIGRTMAX ends it. Signals that are given as arguments keep their default action.

#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char** argv) {
  sigset_t logged;
  sigfillset(&logged);
  for (int i = 1; i < argc; ++i) sigdelset(&logged, atoi(argv[i]));
  sigprocmask(SIG_BLOCK, &logged, NULL);
  dprintf(STDOUT_FILENO, "ready %d\n", getpid());
  alarm(60);
  for (siginfo_t info;;) {
    const int number = sigwaitinfo(&logged, &info);
    if (number == SIGRTMAX || (number == SIGALRM && info.si_code == SI_KERNEL)) return 0;
    if (number < 0) continue;
    if (info.si_code == SI_QUEUE) {
      dprintf(STDOUT_FILENO, "%d=%d\n", number, info.si_value.sival_int);
    } else {
      dprintf(STDOUT_FILENO, "%d\n", number);
    }
  }
}

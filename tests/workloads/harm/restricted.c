// Programs that take system calls, their clock or memory away from themselves.

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "scenario.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static void install_filter(const int* calls, size_t count, unsigned listed, unsigned flags) {
  struct sock_filter rules[64] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
  unsigned short length = 1;
  for (size_t i = 0; i < count; ++i) {
    rules[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i], 0, 1);
    rules[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
  }
  const unsigned others =
      listed == SECCOMP_RET_ALLOW ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ALLOW;
  rules[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, others);
  const struct sock_fprog filter = {length, rules};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if ((flags != 0 ? syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter)
                  : prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) != 0) {
    _exit(CANNOT_RUN);
  }
}

/// Kills for calls that a shell and its commands can do without.
static void forbid_rare_calls(void) {
  const int calls[] = {SYS_shmctl, SYS_shmat, SYS_timer_create, SYS_mincore};
  install_filter(calls, COUNT(calls), SECCOMP_RET_KILL_PROCESS, 0);
}

static void strict(char** unused) {
  (void)unused;
  churn(1000);
  work();
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) _exit(CANNOT_RUN);
  churn(100000);
  work();
  say("done\n");
  syscall(SYS_exit, 0);
}

static atomic_int stage;

static void* churn_until_told(void* unused) {
  churn(1000);
  for (++stage; stage < 3;) churn(1000);
  work();
  return unused;
}

/// The filter reaches busy threads, and does not even let a signal handler return.
static void all_threads(char** unused) {
  (void)unused;
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i) REQUIRE(pthread_create(&threads[i], 0, churn_until_told, 0) == 0);
  while (stage < 2) churn(1000);
  work();
  const int calls[] = {SYS_write, SYS_exit,    SYS_exit_group, SYS_futex,
                       SYS_brk,   SYS_madvise, SYS_getrandom,  SYS_rt_sigprocmask};
  install_filter(calls, COUNT(calls), SECCOMP_RET_ALLOW, SECCOMP_FILTER_FLAG_TSYNC);
  stage = 3;
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
  say("done\n");
}

static void* churn_a_while(void* unused) {
  churn(10000);
  return unused;
}

static void filtered_family(char** unused) {
  (void)unused;
  forbid_rare_calls();
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, churn_a_while, NULL) == 0);
  pthread_join(thread, NULL);
  if (fork() == 0) churn(1000000), _exit(0);
  int status = 0;
  REQUIRE(wait(&status) > 0 && status == 0);
  REQUIRE(system("echo from system") == 0);
  execlp("echo", "echo", "from exec", NULL);
}

/// Runs a command under a filter.
static void filtered(char** command) {
  forbid_rare_calls();
  execvp(command[0], command);
}

static void no_clock(char** unused) {
  (void)unused;
  churn(1000);
  if (prctl(PR_SET_TSC, PR_TSC_SIGSEGV) != 0) _exit(CANNOT_RUN);
  churn(1000);
  munmap(mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1 << 20);
  work();
  say("done\n");
}

static void take(size_t bytes) {
  void* volatile block = malloc(bytes);
  say(block != NULL ? "allocated\n" : "out of memory\n");
}

static void limit_to(int resource, rlim_t bytes) {
  const struct rlimit limit = {bytes, bytes};
  if (setrlimit(resource, &limit) != 0) _exit(CANNOT_RUN);
}

static void address_space(char** unused) {
  (void)unused;
  churn(100000);
  work();
  limit_to(RLIMIT_AS, 64 << 20);
  take(56 << 20);
}

static void data(char** unused) {
  (void)unused;
  work();
  const struct rlimit limit = {16 << 20, 16 << 20};
  REQUIRE(prlimit(0, RLIMIT_DATA, &limit, NULL) == 0);
  take(14 << 20);
}

static void generous_limit(char** unused) {
  (void)unused;
  limit_to(RLIMIT_AS, 2048UL << 20);
  churn(100000);
  work();
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  say(mmap(NULL, 2000UL << 20, PROT_NONE, flags, -1, 0) != MAP_FAILED ? "mapped\n" : "refused\n");
}

static void allocates(char** megabytes) {
  take((size_t)atoi(megabytes[0]) << 20);
}

static void locks(char** unused) {
  (void)unused;
  work();
  limit_to(RLIMIT_MEMLOCK, 8 << 20);
  if (getuid() == 0 && setuid(65534) != 0) _exit(CANNOT_RUN);
  say(mlockall(MCL_CURRENT | MCL_FUTURE) == 0 ? "locked\n" : "not locked\n");
  take(3 << 20);
}

static void no_files(char** unused) {
  (void)unused;
  limit_to(RLIMIT_NOFILE, 0);
  struct rlimit size = {0};
  getrlimit(RLIMIT_FSIZE, &size);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, size.rlim_max});
  churn(100000);
  work();
  setrlimit(RLIMIT_FSIZE, &size);
  take(8 << 20);
}

static void few_signals(char** unused) {
  (void)unused;
  limit_to(RLIMIT_SIGPENDING, 16);
  FILE* timers = fopen("/proc/self/timers", "r");
  if (timers == NULL) _exit(CANNOT_RUN);
  say(fgetc(timers) == EOF ? "no timers\n" : "timers\n");
}

int main(int argc, char** argv) {
  SCENARIO(strict);
  SCENARIO(all_threads);
  SCENARIO(filtered_family);
  SCENARIO(filtered);
  SCENARIO(no_clock);
  SCENARIO(address_space);
  SCENARIO(data);
  SCENARIO(generous_limit);
  SCENARIO(allocates);
  SCENARIO(locks);
  SCENARIO(no_files);
  SCENARIO(few_signals);
  return 2;
}

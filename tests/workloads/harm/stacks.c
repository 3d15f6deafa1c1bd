// Programs whose stacks have no room for a signal's frame, or that care where their handlers run.

#include <alloca.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "scenario.h"

static const size_t guard_bytes = 1 << 16;

/// With a guard below it.
static char* map_stack(size_t bytes) {
  char* start = mmap(NULL, guard_bytes + bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(start != MAP_FAILED && mprotect(start + guard_bytes, bytes, PROT_READ | PROT_WRITE) == 0);
  return start + guard_bytes;
}

static stack_t own;

static void set_alternate_stack(size_t bytes) {
  own = (stack_t){map_stack(bytes), 0, bytes};
  if (sigaltstack(&own, NULL) != 0) _exit(CANNOT_RUN);
}

static void catch_on_stack(int number, void (*handler)(int)) {
  const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
  struct sigaction found;
  REQUIRE(sigaction(number, &action, NULL) == 0 && sigaction(number, NULL, &found) == 0);
  REQUIRE(found.sa_handler == handler &&
          (found.sa_flags & (SA_SIGINFO | SA_ONSTACK)) == SA_ONSTACK);
}

static int is_on_own_stack(void) {
  return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)own.ss_sp < own.ss_size;
}

static void allocate_and_work(void) {
  churn(20000);
  work();
}

static void coroutine(char** unused) {
  (void)unused;
  static ucontext_t outer, inner;
  churn(1000);
  getcontext(&inner);
  inner.uc_stack = (stack_t){map_stack(2048), 0, 2048};
  inner.uc_link = &outer;
  makecontext(&inner, allocate_and_work, 0);
  swapcontext(&outer, &inner);
  say("done\n");
}

static void coroutine_and_crash_handler(char** unused) {
  set_alternate_stack(1 << 16);
  catch_on_stack(SIGSEGV, _exit);
  coroutine(unused);
}

static void* work_at_the_bottom(void* bottom) {
  volatile char* filler = alloca((char*)__builtin_frame_address(0) - (char*)bottom - 1024);
  *filler = 0;
  work();
  return *filler == 0 ? NULL : bottom;
}

static void full_thread_stack(char** unused) {
  (void)unused;
  const size_t bytes = PTHREAD_STACK_MIN;
  char* stack = map_stack(bytes);
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  REQUIRE(pthread_attr_setstack(&attributes, stack, bytes) == 0);
  REQUIRE(pthread_create(&thread, &attributes, work_at_the_bottom, stack) == 0);
  pthread_join(thread, NULL);
  say("done\n");
}

/// It is smaller than a frame on most CPUs, but its signal never comes.
static void tiny_alternate_stack(char** unused) {
  (void)unused;
  set_alternate_stack(2048);
  catch_on_stack(SIGUSR1, _exit);
  work();
  say("done\n");
}

static void work_in_handler(int number) {
  stack_t now;
  REQUIRE(is_on_own_stack() && sigaltstack(NULL, &now) == 0);
  REQUIRE(now.ss_sp == own.ss_sp && now.ss_flags == SS_ONSTACK);
  REQUIRE(sigaltstack(&own, NULL) == -1 && errno == EPERM);
  if (number == SIGUSR2) {
    work();
    return;
  }
  volatile long mark = 42;
  raise(SIGUSR2);
  work_at_the_bottom(own.ss_sp);
  REQUIRE(mark == 42);
}

static void busy_handlers(char** unused) {
  (void)unused;
  stack_t now;
  REQUIRE(sigaltstack(NULL, &now) == 0 && now.ss_flags == SS_DISABLE && now.ss_size == 0);
  set_alternate_stack(1 << 15);
  catch_on_stack(SIGUSR1, work_in_handler);
  catch_on_stack(SIGUSR2, work_in_handler);
  raise(SIGUSR1);
  REQUIRE(signal(SIGUSR1, SIG_DFL) == work_in_handler);
  say("done\n");
}

static sigjmp_buf recovery;

static void recover(int number) {
  siglongjmp(recovery, is_on_own_stack() ? number : -1);
}

static void* overflow_repeatedly(void* unused) {
  set_alternate_stack(1 << 15);
  catch_on_stack(SIGSEGV, recover);
  for (volatile int round = 0; round < 1000; round = round + 1) {
    const int caught = sigsetjmp(recovery, 1);
    while (caught == 0) *(volatile char*)alloca(512) = 0;
    REQUIRE(caught == SIGSEGV);
  }
  work();
  return unused;
}

static void overflows(char** unused) {
  (void)unused;
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 18);
  REQUIRE(pthread_create(&thread, &attributes, overflow_repeatedly, NULL) == 0);
  pthread_join(thread, NULL);
  say("done\n");
}

/// The program uses the memory for something else, and never tells the kernel.
static void reused_alternate_stack(char** unused) {
  (void)unused;
  set_alternate_stack(1 << 15);
  catch_on_stack(SIGUSR1, _exit);
  char* const bytes = memset(own.ss_sp, 'x', own.ss_size);
  work();
  for (size_t i = 0; i < own.ss_size; ++i) REQUIRE(((volatile char*)bytes)[i] == 'x');
  say("done\n");
}

static void expect_own_stack(int number) {
  REQUIRE(number != 0 && is_on_own_stack());
}

/// The kernel sets up both frames before either handler runs.
static void two_at_once(char** unused) {
  (void)unused;
  sigset_t both;
  sigemptyset(&both);
  sigaddset(&both, SIGUSR1);
  sigaddset(&both, SIGUSR2);
  set_alternate_stack(1 << 16);
  catch_on_stack(SIGUSR1, expect_own_stack);
  catch_on_stack(SIGUSR2, expect_own_stack);
  sigprocmask(SIG_BLOCK, &both, NULL);
  raise(SIGUSR1);
  raise(SIGUSR2);
  sigprocmask(SIG_UNBLOCK, &both, NULL);
  say("done\n");
}

/// Until there is an alternate stack, SA_ONSTACK means the thread's own.
static void handler_before_stack(char** unused) {
  (void)unused;
  own = (stack_t){(char*)__builtin_frame_address(0) - (1 << 16), 0, 1 << 16};
  catch_on_stack(SIGUSR1, expect_own_stack);
  raise(SIGUSR1);
  set_alternate_stack(1 << 16);
  raise(SIGUSR1);
  say("done\n");
}

int main(int argc, char** argv) {
  SCENARIO(coroutine);
  SCENARIO(coroutine_and_crash_handler);
  SCENARIO(full_thread_stack);
  SCENARIO(tiny_alternate_stack);
  SCENARIO(busy_handlers);
  SCENARIO(overflows);
  SCENARIO(two_at_once);
  SCENARIO(reused_alternate_stack);
  SCENARIO(handler_before_stack);
  return 2;
}

#include "system/stack.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstddef>

namespace memprof::system {
namespace {

constexpr size_t kFullStackBytes = 8 << 20;

const std::function<void()>* work_on_new_stack = nullptr;  // makecontext passes no pointers.

}  // namespace

void run_with_full_stack(const std::function<void()>& work) {
  // By default, a thread's stack has the size of the limit (pthread_create(3)).
  pthread_attr_t threads;
  ::pthread_attr_init(&threads);
  ::pthread_attr_setstacksize(&threads, kFullStackBytes);
  ::pthread_setattr_default_np(&threads);
  ::pthread_attr_destroy(&threads);

  rlimit limit = {};
  void* stack = MAP_FAILED;
  if (::getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur < kFullStackBytes) {
    stack = ::mmap(nullptr, kFullStackBytes, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
  }
  if (stack == MAP_FAILED) {
    work();
    return;
  }
  ::mprotect(stack, ::sysconf(_SC_PAGESIZE), PROT_NONE);
  ucontext_t caller = {};
  ucontext_t callee = {};
  ::getcontext(&callee);
  callee.uc_stack = {.ss_sp = stack, .ss_size = kFullStackBytes};
  callee.uc_link = &caller;
  work_on_new_stack = &work;
  ::makecontext(&callee, [] { (*work_on_new_stack)(); }, 0);
  ::swapcontext(&caller, &callee);
  work_on_new_stack = nullptr;
  ::munmap(stack, kFullStackBytes);
}

}  // namespace memprof::system

// A thread's state, from its first instruction to its last destructor.

#include <link.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <new>

#include "agent/core/next.h"
#include "agent/core/process.h"
#include "agent/core/sampling_hooks.h"
#include "agent/heap/events.h"

// NOLINTNEXTLINE(readability-identifier-naming): the loader names it.
extern "C" [[gnu::visibility("default")]] void* __libc_stack_end;

namespace memprof::agent {
namespace {

Thread* new_thread() {
  void* memory = map_private(sizeof(Thread));
  return memory == nullptr ? nullptr : new (memory) Thread;
}

void take_leave(void* value) {
  auto* thread = static_cast<Thread*>(value);
  // The program's own destructors free blocks too, so stay until the last round of them.
  if (++thread->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
    ::pthread_setspecific(process.thread_key, thread);
    return;
  }
  if (process.mode->load() == Mode::kUnsettled) return;  // Its chunks are the parent's.
  sampling::on_thread_exit(*thread);
  report(*thread, wire::Event::kThreadExit, {});
  thread->heap.close();
  thread->messages.close();
  if (thread->memo != nullptr) unmap_private(thread->memo, sizeof(StackMemo));
  unmap_private(thread, sizeof(Thread));
}

/// The TLS blocks of the modules that came with the program are at the same distance from every
/// thread's pointer. They are listed once, since a new thread that held the loader's lock while
/// another forked would leave it locked in the child.
struct TlsBlock {
  uintptr_t from_thread_pointer;
  size_t size;
  uint64_t in_module;
};
constinit TlsBlock tls_blocks[32] = {};
constinit size_t tls_block_count = 0;

int list_tls_block(dl_phdr_info* module, size_t /*size*/, void* /*context*/) {
  if (module->dlpi_tls_data == nullptr || tls_block_count == std::size(tls_blocks)) return 0;
  for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
    if (segment.p_type != PT_TLS) continue;
    tls_blocks[tls_block_count++] = {
        reinterpret_cast<uintptr_t>(module->dlpi_tls_data) - own_thread_pointer(), segment.p_memsz,
        module->dlpi_addr + segment.p_vaddr};
    break;
  }
  return 0;
}

bool introduce(Thread& thread) {
  const KeepErrno keep;
  thread.tid = find_tid();
  if (thread.tid == 0 || ::pthread_setspecific(process.thread_key, &thread) != 0) {
    unmap_private(&thread, sizeof(Thread));
    return false;
  }
  report_thread_pointer(thread);
  sampling::on_thread_start(thread);
  for (const TlsBlock& block : std::span(tls_blocks, tls_block_count)) {
    const uintptr_t start = own_thread_pointer() + block.from_thread_pointer;
    report_thread_local(thread, reinterpret_cast<void*>(start), block.size, block.in_module);
  }
  return true;
}

void* run_thread(void* state) {
  auto* thread = static_cast<Thread*>(state);
  const auto routine = thread->routine;
  void* const argument = thread->argument;
  thread->stack_top = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  // The C library keeps the thread's descriptor and TLS in the same allowance, above this frame.
  thread->stack_bytes /= 2;
  introduce(*thread);
  return routine(argument);
}

size_t stack_allowance(const pthread_attr_t* attributes) {
  pthread_attr_t defaults;
  ::pthread_attr_init(&defaults);
  size_t bytes = 0;
  ::pthread_attr_getstacksize(attributes != nullptr ? attributes : &defaults, &bytes);
  return bytes;
}

}  // namespace

bool prepare_threads() {
  if (settings().heap) ::dl_iterate_phdr(list_tls_block, nullptr);
  // The C library allocates for each thread that uses a later key.
  constexpr pthread_key_t kKeysWithoutMalloc = 32;
  return ::pthread_key_create(&process.thread_key, take_leave) == 0 &&
         process.thread_key < kKeysWithoutMalloc;
}

Thread* meet_thread() {
  Thread* thread = new_thread();
  if (thread == nullptr) return nullptr;
  rlimit limit = {};
  if (!process.is_forked && ::gettid() == process.own_pid &&
      ::getrlimit(RLIMIT_STACK, &limit) == 0) {
    thread->stack_top = reinterpret_cast<uintptr_t>(__libc_stack_end);
    thread->stack_bytes = std::min<size_t>(limit.rlim_cur, 64 << 20);
  }
  return introduce(*thread) ? thread : nullptr;
}

MEMPROF_INTERPOSE int pthread_create(pthread_t* handle, const pthread_attr_t* attributes,
                                     void* (*routine)(void*), void* argument) noexcept {
  const auto create = next().pthread_create;
  Thread* thread = mode() == Mode::kOff ? nullptr : new_thread();
  if (thread == nullptr) return create(handle, attributes, routine, argument);
  thread->routine = routine;
  thread->argument = argument;
  thread->stack_bytes = stack_allowance(attributes);
  const int error = create(handle, attributes, run_thread, thread);
  if (error != 0) unmap_private(thread, sizeof(Thread));
  return error;
}

}  // namespace memprof::agent

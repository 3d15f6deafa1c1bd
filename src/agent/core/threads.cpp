// A thread's state, from its first instruction to its last destructor.

#include <link.h>
#include <sys/resource.h>

#include <algorithm>
#include <climits>
#include <new>

#include "agent/core/next.h"
#include "agent/core/process.h"
#include "agent/core/sampling_hooks.h"
#include "agent/heap/events.h"

// NOLINTNEXTLINE(readability-identifier-naming): the loader names it.
extern "C" [[gnu::weak, gnu::visibility("default")]] void* __libc_stack_end;

namespace memprof::agent {
namespace {

void take_leave(void* value);

// Before glibc 2.34, keys are in libpthread. A program that starts without it has one thread, whose
// state is kept here, until it loads the library.
constinit decltype(&pthread_setspecific) set_specific = nullptr;
constinit std::atomic<void* (*)(pthread_key_t)> get_specific = nullptr;
constinit uintptr_t keyless_thread_pointer = 0;
constinit Thread* keyless_thread = nullptr;

/// False as long as there is no key that the agent can use.
bool make_key() {
  // The C library allocates for each thread that uses a later key.
  constexpr pthread_key_t kKeysWithoutMalloc = 32;
  static constinit std::atomic<bool> has_tried = false;
  if (has_tried) return get_specific != nullptr;
  const auto find = [](const char* name) { return find_after_agent(name).address(); };
  auto* create = reinterpret_cast<decltype(&pthread_key_create)>(find("pthread_key_create"));
  if (create == nullptr || has_tried.exchange(true)) return false;
  if (create(&process.thread_key, take_leave) != 0) return false;
  if (process.thread_key >= kKeysWithoutMalloc) return false;
  set_specific = reinterpret_cast<decltype(set_specific)>(find("pthread_setspecific"));
  get_specific = reinterpret_cast<void* (*)(pthread_key_t)>(find("pthread_getspecific"));
  return true;
}

/// Calling pthread_getspecific would cost a tenth of a malloc. glibc has the values of the first
/// keys in each thread's descriptor, which pthread_self points to.
uintptr_t find_state_offset() {
  constexpr size_t kWordsToSearch = 176;
  const std::span words(reinterpret_cast<void* const*>(::pthread_self()), kWordsToSearch);
  set_specific(process.thread_key, &process);
  const auto found = std::ranges::find(words, &process);
  set_specific(process.thread_key, nullptr);
  if (found == words.end() || *found != nullptr) return 0;
  return reinterpret_cast<uintptr_t>(&*found) - own_thread_pointer();
}

void* get_without_key(pthread_key_t /*key*/) {
  if (own_thread_pointer() == keyless_thread_pointer) return keyless_thread;
  const auto get = get_specific.load();
  return get == nullptr ? nullptr : get(process.thread_key);
}

bool set_own_state(Thread& thread) {
  if (own_thread_pointer() != keyless_thread_pointer) {
    return make_key() && set_specific(process.thread_key, &thread) == 0;
  }
  keyless_thread = &thread;
  return true;
}

Thread* new_thread() {
  void* memory = map_private(sizeof(Thread));
  return memory == nullptr ? nullptr : new (memory) Thread;
}

void take_leave(void* value) {
  auto* thread = static_cast<Thread*>(value);
  // The program's own destructors free blocks too, so stay until the last round of them.
  if (++thread->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
    set_own_state(*thread);
    return;
  }
  if (process.own->mode.load() == Mode::kUnsettled) return;  // Its chunks are the parent's.
  sampling::on_thread_exit(*thread);
  if (const Hook hook(*thread); is_active()) settle_accounts(*thread);
  report(*thread, wire::HeapEvent::kThreadExit, {});
  thread->heap.close();
  thread->messages.close();
  if (thread->habits != nullptr) unmap_private(thread->habits, sizeof(Habits));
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
  if (thread.tid == 0 || !set_own_state(thread)) {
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

/// A POSIX thread's routine returns a pointer, and a C11 thread's an int.
template <class Result>
Result run_thread(void* state) {
  auto* thread = static_cast<Thread*>(state);
  const auto routine = reinterpret_cast<Result (*)(void*)>(thread->routine);
  void* const argument = thread->argument;
  thread->stack_top = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  // The C library keeps the thread's descriptor and TLS in the same allowance, above this frame.
  thread->stack_bytes = thread->stack_allowance / 2;
  introduce(*thread);
  return routine(argument);
}

size_t stack_allowance(const pthread_attr_t* attributes) {
  static constinit LateFunction<int(pthread_attr_t*)> init("pthread_attr_init");
  static constinit LateFunction<int(const pthread_attr_t*, size_t*)> get_size(
      "pthread_attr_getstacksize");
  pthread_attr_t defaults;
  init.get()(&defaults);
  size_t bytes = 0;
  get_size.get()(attributes != nullptr ? attributes : &defaults, &bytes);
  return bytes;
}

/// `create(routine, argument)` starts a thread, and returns 0 if it did.
template <class Result, class Create>
int create_thread(const pthread_attr_t* attributes, Result (*routine)(void*), void* argument,
                  Create create) {
  Thread* thread = mode() == Mode::kOff || !make_key() ? nullptr : new_thread();
  if (thread == nullptr) return create(routine, argument);
  thread->routine = reinterpret_cast<void*>(routine);
  thread->argument = argument;
  thread->stack_allowance = stack_allowance(attributes);
  const int error = create(run_thread<Result>, thread);
  if (error != 0) unmap_private(thread, sizeof(Thread));
  return error;
}

}  // namespace

bool prepare_threads() {
  if (settings().heap) ::dl_iterate_phdr(list_tls_block, nullptr);
  if (make_key()) {
    process.get_specific = get_specific;
    process.state_offset = find_state_offset();
    return true;
  }
  keyless_thread_pointer = own_thread_pointer();
  process.get_specific = get_without_key;
  return next_pthread_create.get() == nullptr;
}

Thread* meet_thread(const ChunkWriter& heap) {
  Thread* thread = new_thread();
  if (thread == nullptr) return nullptr;
  thread->heap = heap;
  rlimit limit = {};
  if (!process.is_forked && system_call(SYS_gettid) == process.own_pid &&
      system_call(SYS_prlimit64, 0, RLIMIT_STACK, nullptr, &limit) == 0) {
    thread->stack_top = reinterpret_cast<uintptr_t>(__libc_stack_end);
    thread->stack_bytes = thread->stack_allowance = std::min<size_t>(limit.rlim_cur, 64 << 20);
  }
  return introduce(*thread) ? thread : nullptr;
}

MEMPROF_INTERPOSE int pthread_create(pthread_t* handle, const pthread_attr_t* attributes,
                                     void* (*routine)(void*), void* argument) noexcept {
  const auto create = next_pthread_create.get();
  if (create == nullptr) return ENOSYS;
  return create_thread(attributes, routine, argument, [&](auto start, void* state) {
    return create(handle, attributes, start, state);
  });
}

/// glibc's own does not call pthread_create by its exported name.
MEMPROF_INTERPOSE int thrd_create(pthread_t* handle, int (*routine)(void*), void* argument) {
  constexpr int kThreadError = 2;  // thrd_error
  const auto create = next_thrd_create.get();
  if (create == nullptr) return kThreadError;
  return create_thread(nullptr, routine, argument,
                       [&](auto start, void* state) { return create(handle, start, state); });
}

}  // namespace memprof::agent

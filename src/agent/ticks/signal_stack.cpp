#include "agent/ticks/signal_stack.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "agent/core/next.h"
#include "agent/core/sampling_hooks.h"
#include "agent/ticks/system.h"
#include "agent/ticks/ticker.h"

namespace memprof::agent::sampling {
namespace {

/// Each half has room for two of the largest frames. Go, which adopts the stack, needs 32 KiB.
constexpr size_t kSmallestStackBytes = 64 << 10;
constexpr size_t kLargestStackBytes = 1536 << 10;
/// Below a stack pointer, code may keep this much without moving it.
constexpr uint64_t kRedZoneBytes = 128;
constexpr int kAutoDisarm = 1U << 31;  // SS_AUTODISARM, which glibc does not define.
constexpr stack_t kNoStack = {.ss_flags = SS_DISABLE};

/// The handlers that the trampoline stands in for, by signal.
struct ProgramHandler {
  std::atomic<SignalHandler> function;
  std::atomic<bool> wants_info;
};
constinit std::array<ProgramHandler, NSIG> program_handlers = {};
constinit std::atomic<bool> is_borrowed = false;
constinit std::atomic<bool> has_program_stacks = false;

uint64_t bottom_of(const stack_t& stack) {
  return reinterpret_cast<uintptr_t>(stack.ss_sp);
}

bool is_within(const stack_t& stack, uint64_t address) {
  return address - bottom_of(stack) < stack.ss_size;
}

[[gnu::always_inline]] inline uint64_t stack_pointer() {
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
}

SignalStacks* own_stacks() {
  Thread* thread = current_thread();
  SignalStacks* stacks = thread == nullptr ? nullptr : &state_of(*thread).stacks;
  return stacks != nullptr && stacks->agents.ss_size != 0 ? stacks : nullptr;
}

struct HandlerCall {
  SignalHandler handler;
  int number;
  siginfo_t* info;
  ucontext_t* context;
  stack_t spare;  ///< A part of the agent's stack that holds no live frame.
  SignalMask mask;
};

/// Runs on the program's stack. The return from the signal restores the kernel's setting; after a
/// longjmp the spare part stays in force, and serves as well.
void deliver(void* argument) {
  const HandlerCall& call = *static_cast<HandlerCall*>(argument);
  system_call(SYS_sigaltstack, &call.spare);
  arch::raw_system_call(SYS_rt_sigprocmask, SIG_SETMASK, &call.mask, 0, sizeof(SignalMask));
  call.handler(call.number, call.info, call.context);
  change_mask(SIG_SETMASK, ~SignalMask{0});
}

[[gnu::noinline]] void move_to_program_stack(const SignalStacks& stacks, HandlerCall call) {
  constexpr uint64_t kOwnFrameBytes = 1024;
  const uint64_t interrupted = arch::frame_of(*call.context).sp;
  uint64_t top = bottom_of(stacks.programs) + stacks.programs.ss_size;
  if (is_within(stacks.programs, interrupted)) top = interrupted - kRedZoneBytes;
  if (is_within(stacks.programs, interrupted) || is_within(stacks.agents, interrupted)) {
    // An earlier signal's frame is live, above this one or in the other half.
    call.spare = {.ss_sp = call.context->uc_stack.ss_sp};
    call.spare.ss_size = stack_pointer() - kOwnFrameBytes - bottom_of(call.spare);
  } else {
    const size_t half = stacks.agents.ss_size / 2;
    const bool is_in_lower = stack_pointer() < bottom_of(stacks.agents) + half;
    call.spare = {static_cast<char*>(stacks.agents.ss_sp) + (is_in_lower ? half : 0), 0, half};
  }
  // Until the kernel is told, it would take the whole of the agent's stack to be free.
  const SignalMask all = ~SignalMask{0};
  if (system_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &call.mask, sizeof all) != 0) {
    return call.handler(call.number, call.info, call.context);
  }
  arch::memprof_call_on_stack(&call, deliver, reinterpret_cast<void*>(top & -16));
}

void trampoline(int number, siginfo_t* info, void* raw_context) {
  const SignalHandler handler = program_handlers[number].function;
  auto* context = static_cast<ucontext_t*>(raw_context);
  const SignalStacks* stacks = own_stacks();
  if (stacks == nullptr || stacks->programs.ss_size == 0 ||
      !is_within(stacks->agents, stack_pointer())) {
    return handler(number, info, context);
  }
  // This signal came before an earlier one's trampoline had moved. If a third handler may be
  // running on the program's stack, it is not known how far that is in use.
  if (is_within(stacks->agents, arch::frame_of(*context).sp) &&
      context->uc_stack.ss_size != stacks->agents.ss_size) {
    return handler(number, info, context);
  }
  move_to_program_stack(*stacks, {handler, number, info, context});
}

/// Go asks the kernel directly for a thread's alternate stack, adopts the one that it finds, and
/// aborts if a handler runs anywhere else (minitSignalStack and adjustSignalStack in
/// runtime/signal_unix.go). Its actions all have these flags and block every signal.
bool may_be_of_go(const struct sigaction& action) {
  constexpr int kFlags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  constexpr SignalMask kStandardSignals = mask_for(32) - 1;
  const SignalMask mask = action.sa_mask.__val[0];
  return (action.sa_flags & kFlags) == kFlags && (mask & kStandardSignals) == kStandardSignals;
}

bool needs_trampoline(const struct sigaction& action) {
  if (!has_ticks() || (action.sa_flags & SA_ONSTACK) == 0 || action.sa_handler == SIG_DFL ||
      action.sa_handler == SIG_IGN || action.sa_sigaction == trampoline) {
    return false;
  }
  if (!may_be_of_go(action)) return true;
  is_borrowed = true;
  expect_program_stacks();
  return false;
}

void restore_on_stack_flag(int number) {
  SignalAction action = exchange_action(number, nullptr);
  if (action.handler != trampoline || (action.flags & SA_ONSTACK) != 0) return;
  action.flags |= SA_ONSTACK;
  exchange_action(number, &action);
}

}  // namespace

bool install_signal_stack(SignalStacks& stacks, size_t thread_stack_bytes) {
  if (stacks.agents.ss_size != 0) return true;  // A forked child has its parent's.
  stack_t current = kNoStack;
  system_call(SYS_sigaltstack, nullptr, &current);
  if ((current.ss_flags & SS_DISABLE) == 0) {  // The agent met this thread late.
    expect_program_stacks();
    return true;
  }

  // If the program gives only some threads an alternate stack, the others run its SA_ONSTACK
  // handlers here instead of on their own stacks. Untouched pages cost only address space.
  const size_t wanted = spare_bytes() == UINT64_MAX ? thread_stack_bytes : 0;
  const size_t bytes =
      std::clamp(wanted & -kSmallestStackBytes, kSmallestStackBytes, kLargestStackBytes);
  void* memory = map_private(bytes);
  if (memory == nullptr) return false;
  stacks.agents = {memory, 0, bytes};
  system_call(SYS_sigaltstack, &stacks.agents);
  return true;
}

void remove_signal_stack(SignalStacks& stacks) {
  stack_t current = kNoStack;
  // While a handler runs on either stack, its signal frame is on the agent's.
  if (stacks.agents.ss_size == 0 || is_within(stacks.agents, stack_pointer()) ||
      is_within(stacks.programs, stack_pointer()) ||
      system_call(SYS_sigaltstack, nullptr, &current) != 0) {
    return;
  }
  const stack_t* own = stacks.programs.ss_size != 0 ? &stacks.programs : &kNoStack;
  if (is_within(stacks.agents, bottom_of(current)) && system_call(SYS_sigaltstack, own) != 0)
    return;
  unmap_private(stacks.agents.ss_sp, stacks.agents.ss_size);
  stacks = {};
}

void expect_program_stacks() {
  // A thread that finds another at this work must not go on before it is done.
  static constinit std::atomic<bool> is_done = false;
  if (is_done) return;
  has_program_stacks = true;
  for (int number = 1; number < NSIG; ++number) {
    if (program_handlers[number].function != nullptr) restore_on_stack_flag(number);
  }
  is_done = true;
}

bool is_signal_stack_borrowed() {
  return is_borrowed;
}

long exchange_signal_stack(const stack_t* wanted, stack_t* old) {
  if (wanted != nullptr) expect_program_stacks();
  SignalStacks* stacks = own_stacks();
  if (stacks == nullptr) return arch::raw_system_call(SYS_sigaltstack, wanted, old);
  stack_t believed = stacks->programs.ss_size != 0 ? stacks->programs : kNoStack;
  if (is_within(believed, stack_pointer())) {
    if (wanted != nullptr) return -EPERM;
    believed.ss_flags = SS_ONSTACK;
  }
  // The kernel judges the request, and has the program's stack for that moment.
  const SignalMask mask = change_mask(SIG_SETMASK, ~SignalMask{0});
  stack_t real = {};
  const long result = arch::raw_system_call(SYS_sigaltstack, wanted, &real);
  if (result == 0 && wanted != nullptr) {
    stacks->programs = {};
    // Only the kernel can disarm a stack as it delivers a signal, so such a one stays with it.
    if ((wanted->ss_flags & kAutoDisarm) == 0 &&
        system_call(SYS_sigaltstack, &stacks->agents) == 0 && wanted->ss_flags != SS_DISABLE) {
      stacks->programs = {wanted->ss_sp, 0, wanted->ss_size};
    }
  }
  change_mask(SIG_SETMASK, mask);
  if (result == 0 && old != nullptr) {
    *old = is_within(stacks->agents, bottom_of(real)) ? believed : real;
  }
  return result;
}

int exchange_program_action(int number, const struct sigaction* action, struct sigaction* old) {
  if (number <= 0 || number >= NSIG) return next().sigaction(number, action, old);
  ProgramHandler& entry = program_handlers[number];
  const SignalHandler earlier = entry.function;
  const bool earlier_wants_info = entry.wants_info;
  struct sigaction wrapped = {};
  if (action != nullptr && needs_trampoline(*action)) {
    entry.function = action->sa_sigaction;
    entry.wants_info = (action->sa_flags & SA_SIGINFO) != 0;
    wrapped = *action;
    wrapped.sa_sigaction = trampoline;
    wrapped.sa_flags |= SA_SIGINFO;
    if (!has_program_stacks) wrapped.sa_flags &= ~SA_ONSTACK;
    action = &wrapped;
  }
  const int result = next().sigaction(number, action, old);
  // Another thread may have set the first alternate stack meanwhile.
  if (action == &wrapped && (wrapped.sa_flags & SA_ONSTACK) == 0 && has_program_stacks) {
    restore_on_stack_flag(number);
  }
  if (result == 0 && old != nullptr && old->sa_sigaction == trampoline) {
    old->sa_sigaction = earlier;
    old->sa_flags |= SA_ONSTACK;
    if (!earlier_wants_info) old->sa_flags &= ~SA_SIGINFO;
  }
  return result;
}

sighandler_t exchange_program_handler(int number, sighandler_t handler) {
  struct sigaction old = {};
  old.sa_handler = next().signal(number, handler);
  if (old.sa_sigaction == trampoline) old.sa_sigaction = program_handlers[number].function;
  return old.sa_handler;
}

}  // namespace memprof::agent::sampling

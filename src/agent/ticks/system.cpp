#include "agent/ticks/system.h"

#include <unistd.h>

#if defined(__x86_64__)
// Unwinders know the return from a signal handler by its exact bytes and its lack of unwind
// information. They look one byte back, hence the nop.
extern "C" void memprof_return_from_signal();
asm(R"(
    .pushsection .text
    .irp name, memprof_system_call, memprof_call_on_stack, memprof_return_from_signal
    .globl \name
    .hidden \name
    .type \name, @function
    .endr
memprof_system_call:
    .cfi_startproc
    mov 8(%rsp), %rax
    mov %rcx, %r10
    syscall
    ret
    .cfi_endproc
memprof_call_on_stack:
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rdx, %rsp
    call *%rsi
    leave
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
    nop
memprof_return_from_signal:
    mov $15, %rax
    syscall
    .popsection
)");
#elif defined(__aarch64__)
asm(R"(
    .pushsection .text
    .balign 4
    .irp name, memprof_system_call, memprof_call_on_stack
    .globl \name
    .hidden \name
    .type \name, %function
    .endr
memprof_system_call:
    .cfi_startproc
    mov x8, x6
    svc #0
    ret
    .cfi_endproc
memprof_call_on_stack:
    .cfi_startproc
    stp x29, x30, [sp, #-16]!
    mov x29, sp
    .cfi_def_cfa x29, 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov sp, x2
    blr x1
    mov sp, x29
    ldp x29, x30, [sp], #16
    ret
    .cfi_endproc
    .popsection
)");
#else
#error "memprof runs on x86-64 and AArch64"
#endif

namespace memprof::agent::sampling {

SignalAction action_for(SignalHandler handler, bool on_alternate_stack) {
  SignalAction action = {handler, SA_SIGINFO | SA_RESTART, nullptr, ~SignalMask{0}};
  if (on_alternate_stack) action.flags |= SA_ONSTACK;
#ifdef __x86_64__
  constexpr unsigned long kHasRestorer = 0x04000000;
  action.flags |= kHasRestorer;
  action.restorer = memprof_return_from_signal;
#endif
  return action;
}

SignalAction exchange_action(int signal, const SignalAction* action) {
  SignalAction old;
  system_call(SYS_rt_sigaction, signal, action, &old, sizeof(SignalMask));
  return old;
}

void change_mask(int how, SignalMask mask) {
  system_call(SYS_rt_sigprocmask, how, &mask, 0, sizeof mask);
}

void back_off(unsigned attempt) {
  constexpr unsigned kYields = 32;
  const timespec pause = {0, 20'000};
  attempt < kYields ? system_call(SYS_sched_yield) : system_call(SYS_nanosleep, &pause, 0);
}

void raise_again(siginfo_t* info) {
  system_call(SYS_rt_tgsigqueueinfo, ::getpid(), ::gettid(), info->si_signo, info);
}

}  // namespace memprof::agent::sampling

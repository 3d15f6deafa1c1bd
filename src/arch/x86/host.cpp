// The routines of arch/host.h that cannot be written in C++.

#ifdef __x86_64__

// Unwinders know the return from a signal handler by its exact bytes and its lack of unwind
// information. They look one byte back, hence the nop.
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

asm(R"(
    .pushsection .text
    .balign 64
    .globl memprof_chase, memprof_chase_loop
    .hidden memprof_chase, memprof_chase_loop
    .type memprof_chase, @function
memprof_chase:
    .cfi_startproc
memprof_chase_loop:
    .rept 4
    add $1, %rcx
    .endr
    .byte 0x48, 0x8b, 0x7f, 0  # mov 0(%rdi), %rdi
    .rept 7
    add $1, %rcx
    .endr
    .rept 10
    or $0, %rdi
    .endr
    sub $1, %rsi
    jnz memprof_chase_loop
    xchg %ax, %ax
    mov %rdi, %rax
    ret
    .cfi_endproc
    .popsection
)");

// 64 copies, 32 bytes apart, of a function that times a load of the byte at its argument.
asm(R"(
    .pushsection .text
    .balign 64
    .globl memprof_stopwatches
    .hidden memprof_stopwatches
    .type memprof_stopwatches, @function
memprof_stopwatches:
    .cfi_startproc
    .rept 64
    endbr64
    lfence
    rdtsc
    mov %eax, %esi
    lfence
    movzbl (%rdi), %ecx
    lfence
    rdtsc
    sub %esi, %eax
    ret
    .balign 32
    .endr
    .cfi_endproc
    .size memprof_stopwatches, . - memprof_stopwatches
    .popsection
)");

#endif

// The routines of arch/host.h that cannot be written in C++.

#ifdef __aarch64__

asm(R"(
    .pushsection .text
    .balign 4
    .irp name, memprof_system_call, memprof_call_on_stack, memprof_chase, memprof_chase_loop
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
    .balign 64
memprof_chase:
    .cfi_startproc
memprof_chase_loop:
    .rept 4
    add x2, x2, #1
    .endr
    ldr x0, [x0]
    .rept 7
    add x2, x2, #1
    .endr
    .rept 10
    and x0, x0, #-2
    .endr
    subs x1, x1, #1
    b.ne memprof_chase_loop
    ret
    .cfi_endproc
    .popsection
)");

#endif

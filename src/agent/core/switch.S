/* Every change of stack and of register set between the program and the agent. */
#include <asm/unistd.h>

#include "agent/soft/abi.h"

#define SIG_SETMASK 2
#define SIGTRAP 5
#define SAVED(index) %gs:(THREAD_REGS + 8 * (index))
#define BOOT(index) (boot + 8 * (index))(%rip)

/* struct agent_header */
        .section .header, "a"
        .quad agent_main
        .quad pad_lookup_untraced, pad_lookup_traced, pad_lookup_far
        .quad pad_direct_untraced, pad_direct_traced, pad_syscall
        .quad region_keys, syscall_filter

        .section .rodata
all_but_trap:
        .quad ~(1 << (SIGTRAP - 1))

        .text
        .globl call_on_stack, resume_natively, leave_runtime, clone_onto, sigreturn_from
        .globl lookup_next_pc, signal_restorer, leave_jump, pads_begin, pads_end, enter_handler

call_on_stack:
        mov %rsi, %rsp
        call *%rdi

/* Goes on with the registers in struct agent_boot. */
resume_natively:
        push BOOT(16)
        popf
        .set index, 0
        .irp reg, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
        mov BOOT(index), %\reg
        .set index, index + 1
        .endr
        jmp *BOOT(17)

/* In the order of enum pad. A look-up arrives with rax and rcx spilled. */
        .macro pad name, number, spilled
\name:
        .if \spilled
        mov %gs:THREAD_SPILL0, %rax
        mov %gs:THREAD_SPILL1, %rcx
        .endif
        movq $\number, %gs:THREAD_PAD
        jmp enter_runtime
        .endm

pads_begin:
        pad pad_lookup_untraced, 0, 1
        pad pad_lookup_traced, 1, 1
        pad pad_lookup_far, 2, 1
        pad pad_direct_untraced, 3, 0
        pad pad_direct_traced, 4, 0
        pad pad_syscall, 5, 0

/*
 * Signals are blocked before the stack changes. On a stack that it does not know, the kernel would
 * take the alternate signal stack for free and overwrite a handler that is running there.
 */
enter_runtime:
        .set index, 0
        .irp reg, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
        mov %\reg, SAVED(index)
        .set index, index + 1
        .endr
        mov %gs:THREAD_SELF, %rbx
        mov $__NR_rt_sigprocmask, %eax
        mov $SIG_SETMASK, %edi
        lea all_but_trap(%rip), %rsi
        lea THREAD_MASK(%rbx), %rdx
        mov $8, %r10d
        syscall
        mov %r11, %gs:THREAD_RFLAGS /* nothing above changes a flag, and syscall saved them */
        mov %rbx, %rsp
        mov %rbx, %rdi
        cld
        call runtime_dispatch
pads_end:

leave_runtime:
        lea THREAD_MASK(%rdi), %rsi
        mov $__NR_rt_sigprocmask, %eax
        mov $SIG_SETMASK, %edi
        xor %edx, %edx
        mov $8, %r10d
        push %gs:THREAD_RFLAGS
        popf /* if this sets the trap flag, the first trap comes after the next instruction */
        mov SAVED(4), %rsp
        syscall
        .set index, 0
        .irp reg, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
        mov SAVED(index), %\reg
        .set index, index + 1
        .endr
leave_jump:
        jmp *%gs:THREAD_RESUME

/* An indirect branch from untraced code to next_pc; the translator writes the same sequence. */
lookup_next_pc:
        mov %rax, %gs:THREAD_SPILL0
        mov %rcx, %gs:THREAD_SPILL1
        mov %gs:THREAD_NEXT_PC, %rax
        movzbl %ah, %ecx
        lea (%rax, %rcx), %ecx
        lea (, %rcx, 8), %ecx
        movzwl %cx, %ecx
        movabs $(CACHE_BASE + CACHE_TABLES), %rax
        jmp *(%rax, %rcx)

clone_onto:
        mov %rcx, %r10
        mov $__NR_clone, %eax
        syscall
        test %rax, %rax
        jz 1f
        ret
1:      mov %rsp, %rdi
        call *%r9

enter_handler:
        lea -8(%rdx), %rsp
        xor %eax, %eax
        jmp *%rcx

sigreturn_from:
        mov %rdi, %rsp
signal_restorer:
        mov $__NR_rt_sigreturn, %eax
        syscall
        hlt

        .section .note.GNU-stack, "", @progbits

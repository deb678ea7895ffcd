/* The driver's entry point, and what a library that was built for libFuzzer expects of a program. */
        .text
        .globl _start
_start:
        .cfi_startproc
        .cfi_undefined rip
        xor %ebp, %ebp
        mov %rdx, %r9
        pop %rsi
        mov %rsp, %rdx
        and $-16, %rsp
        push %rax
        push %rsp
        xor %r8d, %r8d
        xor %ecx, %ecx
        xor %edi, %edi
        call __libc_start_main@PLT
        hlt
        .cfi_endproc

        .irp name, 8bit_counters_init, bool_flag_init, pcs_init, trace_pc, trace_pc_guard, \
                trace_pc_guard_init, trace_pc_indir, trace_switch, trace_gep, trace_div4, \
                trace_div8, trace_cmp1, trace_cmp2, trace_cmp4, trace_cmp8, trace_cmpf, trace_cmpd, \
                trace_const_cmp1, trace_const_cmp2, trace_const_cmp4, trace_const_cmp8
        .globl __sanitizer_cov_\name
        .type __sanitizer_cov_\name, @function
__sanitizer_cov_\name:
        .endr
        ret

        .section .tbss, "awT", @nobits
        .globl __sancov_lowest_stack
        .type __sancov_lowest_stack, @object
        .balign 8
__sancov_lowest_stack:
        .zero 8
        .size __sancov_lowest_stack, 8

        .section .note.GNU-stack, "", @progbits

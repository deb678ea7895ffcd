/* What the self-test's program execs. It has no loader, which would take long to single-step. */
        .globl _start
_start: mov $5, %ebx
1:      call odd
        dec %ebx
        jnz 1b
        mov $60, %eax /* exit */
        xor %edi, %edi
        syscall

odd:    test $1, %bl
        jz 2f
        inc %ecx
2:      ret

        .section .note.GNU-stack, "", @progbits

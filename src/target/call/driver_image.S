/* The bytes of the driver in agent/call. */
        .section .rodata
        .balign 8
        .globl call_driver_size, call_driver_image
call_driver_size:
        .quad 1f - call_driver_image
call_driver_image:
        .incbin CALL_DRIVER
1:
        .section .note.GNU-stack, "", @progbits

/* The bytes of the programs in specimen/. */
        .section .rodata
        .globl specimen_main, specimen_main_end, specimen_bare, specimen_bare_end
specimen_main:
        .incbin SPECIMEN_MAIN
specimen_main_end:
specimen_bare:
        .incbin SPECIMEN_BARE
specimen_bare_end:

        .section .note.GNU-stack, "", @progbits

/* The agent's bytes; see agent_image.h. */
        .section .rodata
        .globl agent_image, agent_image_size
        .balign 16
agent_image:
        .incbin AGENT_BIN
1:      .balign 8
agent_image_size:
        .quad 1b - agent_image

        .section .note.GNU-stack, "", @progbits

/* The linker script: one flat image of code and constants, and zeroed data behind it. */
#include "agent/abi.h"

SECTIONS
{
        . = AGENT_BASE;
        .text : { KEEP(*(.header)) *(.text*) *(.rodata*) *(.data.rel.ro*) *(.got*) }
        ASSERT(SIZEOF(.text) <= AGENT_CODE_SIZE, "the agent's code is too large")
        .data : { *(.data*) }
        ASSERT(SIZEOF(.data) == 0, "the agent cannot have initialised data")
        . = AGENT_DATA;
        .bss : { *(.bss*) *(COMMON) }
        ASSERT(SIZEOF(.bss) <= AGENT_DATA_SIZE, "the agent's data is too large")
        /DISCARD/ : { *(.eh_frame*) *(.note*) *(.comment) }
}

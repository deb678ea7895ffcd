/* Goes round between two functions for ever, by jumps that no function's graph has as a loop. */
#include <unistd.h>

void ping(void);

__asm__(".text\n"
        ".type ping, @function\n"
        "ping: .cfi_startproc\n"
        "    lea pong(%rip), %rax\n"
        "    jmp *%rax\n"
        ".cfi_endproc\n"
        ".size ping, . - ping\n"
        ".type pong, @function\n"
        "pong: .cfi_startproc\n"
        "    mov next(%rip), %rax\n"
        "    jmp *%rax\n"
        ".cfi_endproc\n"
        ".size pong, . - pong\n"
        ".data\n"
        "next: .quad ping\n"
        ".text\n");

int main(void)
{
    char input = 0;

    if (read(STDIN_FILENO, &input, 1) == 1 && input == 'i')
        ping();
    _exit(0);
}

/* The low bits of the first byte choose between two clean exits, a hang and a crash. */
#include <unistd.h>

static volatile int sink;

/* Its return leaves nothing on the stack, so only a trace tells where the crash came from. */
__attribute__((noinline)) static void return_to_nowhere(void)
{
    __asm__ volatile("push $0x1234\n\tret");
}

int main(void)
{
    unsigned char byte = 0;

    if (read(STDIN_FILENO, &byte, 1) < 0)
        return 1;
    if ((byte & 15) == 1)
        sink = 1;
    while ((byte & 15) == 2)
        sink++;
    if ((byte & 15) == 3)
        return_to_nowhere();
    _exit(0);
}

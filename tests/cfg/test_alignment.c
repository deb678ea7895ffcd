/* Which instructions need aligned memory, against the processor. */
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cfg/x86/insn.h"
#include "tests/support/test.h"

#define PAGE 4096

/* The code's operand is at rdi. */
static int signal_of(const char *code)
{
    int status = 0;

    if (fork() == 0) {
        char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        signal(SIGSEGV, SIG_DFL);
        signal(SIGILL, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        *stpcpy(page, code) = '\xc3';
        __asm__ volatile("call *%0" : : "r"(page), "D"(page + PAGE / 2 + 4) : "memory");
        _exit(0);
    }
    wait(&status);
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

static void an_instruction_needs_alignment_if_it_faults_without(void **state)
{
    static const char *const codes[] = {
        "\x0f\x28\x07",             /* movaps */
        "\x0f\x29\x07",             /* movaps, to memory */
        "\x66\x0f\x6f\x07",         /* movdqa */
        "\x66\x0f\x74\x07",         /* pcmpeqb */
        "\x66\x0f\xef\x07",         /* pxor */
        "\x0f\x58\x07",             /* addps */
        "\x66\x0f\xe7\x07",         /* movntdq */
        "\xc5\xfd\x6f\x07",         /* vmovdqa */
        "\x0f\x10\x07",             /* movups */
        "\x66\x0f\x11\x07",         /* movupd */
        "\xf3\x0f\x6f\x07",         /* movdqu */
        "\xf2\x0f\xf0\x07",         /* lddqu */
        "\x66\x0f\x3a\x63\x07\x1a", /* pcmpistri */
        "\xf2\x0f\x58\x07",         /* addsd */
        "\xf3\x0f\x7e\x07",         /* movq */
        "\xc5\xf9\x74\x07",         /* vpcmpeqb */
        "\xc5\xfe\x6f\x07",         /* vmovdqu */
        "\x48\x8b\x07",             /* mov */
    };

    (void)state;
    for (size_t i = 0; i < sizeof(codes) / sizeof(*codes); i++) {
        int signal = signal_of(codes[i]);
        if (signal != SIGILL && insn_needs_alignment((const uint8_t *)codes[i], strlen(codes[i])) !=
                                    (signal == SIGSEGV))
            test_fail("instruction %zu ends with signal %d", i, signal);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_instruction_needs_alignment_if_it_faults_without),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

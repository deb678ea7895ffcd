/* The program that the self-test traces. Its flow depends on its input alone. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "doctor/specimen/protocol.h"

#define PAGE 4096
#define NOINLINE __attribute__((noinline))

static volatile unsigned sum;
static volatile char *guarded;

static NOINLINE void dispatch(unsigned n)
{
    switch (n % 6) {
    case 0:
        sum += 3;
        break;
    case 1:
        sum ^= 5;
        break;
    case 2:
        sum *= 7;
        break;
    case 3:
        sum -= n;
        break;
    case 4:
        sum >>= 1;
        break;
    default:
        sum = ~sum;
        break;
    }
}

static NOINLINE void count_bits(unsigned n)
{
    for (; n; n >>= 1)
        if (n & 1)
            sum++;
}

static NOINLINE void recurse(unsigned depth) /* NOLINT(misc-no-recursion) */
{
    if (depth > 0)
        recurse(depth - 1);
    sum++;
}

static NOINLINE void branch(unsigned n)
{
    static void (*volatile const functions[])(unsigned) = {dispatch, count_bits, recurse};

    for (unsigned i = 0; i < n; i++)
        for (unsigned k = 0; k < 3; k++)
            functions[k](i);
}

static int compare(const void *a, const void *b)
{
    if (*(const char *)a < *(const char *)b)
        return -1;
    return *(const char *)a > *(const char *)b;
}

static void on_signal(int number)
{
    branch(2);
    if (number == SIGSEGV) /* NOLINTNEXTLINE(bugprone-signal-handler): a bare system call */
        mprotect((void *)guarded, PAGE, PROT_READ | PROT_WRITE);
}

static void mix(void)
{
    char letters[] = "trace";
    long number = 39; /* getpid */

    branch(9);
    qsort(letters, sizeof(letters) - 1, 1, compare);
    __asm__ volatile("syscall" : "+a"(number) : : "rcx", "r11");
    signal(SIGUSR1, on_signal);
    kill((pid_t)number, SIGUSR1);
}

static void fault(void)
{
    guarded = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, on_signal);
    *guarded = 1;
}

static void *as_second_task(void *unused)
{
    branch(5);
    return unused;
}

int main(int argc, char **argv)
{
    struct specimen_request request;
    pthread_t thread;

    if (argc != 2 || read(STDIN_FILENO, &request, sizeof(request)) != sizeof(request))
        return 1;
    if (request.habit == HABIT_MIXED)
        mix();
    for (uint32_t i = 0; i < request.rounds; i++)
        branch(2);
    if (request.habit == HABIT_FAULT)
        fault();
    if (request.habit == HABIT_THREAD &&
        (pthread_create(&thread, NULL, as_second_task, NULL) || pthread_join(thread, NULL)))
        return 1;
    if (request.habit == HABIT_FORK && fork() == 0)
        _exit(as_second_task(NULL) != NULL);
    if (request.habit == HABIT_FORK && wait(NULL) < 0)
        return 1;
    if (request.habit == HABIT_EXEC)
        return execv(argv[1], argv + 1);
    return 0;
}

/* System calls for code that has no C library. They return -errno. */
#ifndef AGENT_CORE_SYS_H
#define AGENT_CORE_SYS_H

#include <asm/unistd.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <stdint.h>

static inline long sys6(long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
                        uint64_t f)
{
    register uint64_t r10 __asm__("r10") = d;
    register uint64_t r8 __asm__("r8") = e;
    register uint64_t r9 __asm__("r9") = f;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

#define SYS_PADDED(number, a, b, c, d, e, f, ...)                                                  \
    sys6((number), (uint64_t)(a), (uint64_t)(b), (uint64_t)(c), (uint64_t)(d), (uint64_t)(e),      \
         (uint64_t)(f))
/* sys(__NR_name, arguments...), with integers and pointers alike. */
#define sys(...) SYS_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline bool sys_failed(long result)
{
    return result < 0 && result >= -4095;
}

static inline _Noreturn void sys_exit(int code)
{
    for (;;)
        sys(__NR_exit_group, code);
}

/* The kernel's struct sigaction. */
struct handler {
    uint64_t function, flags, restorer, mask;
};
#define HANDLER_DEFAULT 0
#define HANDLER_IGNORE 1
#define KERNEL_SA_RESTORER 0x04000000
#define SIGNAL_COUNT 65
#define SYSCALL_SIZE 2

#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define PAGE_UP(size) (((size) + 4095) & ~4095ULL)
#define SIGNAL_BIT(signal) (1ULL << ((signal)-1))

#endif

#include "agent/core/vectors.h"

#include <cpuid.h>
#include <stdbool.h>

/* x87, SSE, AVX, AVX-512 and protection keys. AMX needs a system call that ends a snapshot. */
#define XSAVE_FEATURES 0x2e7
/* Intel SDM, volume 1, section 13.4. XSAVE leaves most of the header as it finds it. */
#define HEADER_OFFSET 512
#define HEADER_SIZE 64

/* In a virtual machine, CPUID takes as long as a short run. */
static bool is_known, has_xsave;

void vectors_save(void *area)
{
    unsigned a = 0, b = 0, features = 0, d = 0;

    if (!is_known) {
        __cpuid(1, a, b, features, d);
        has_xsave = features & bit_OSXSAVE;
        is_known = true;
    }
    __builtin_memset((char *)area + HEADER_OFFSET, 0, HEADER_SIZE);
    if (has_xsave)
        __asm__ volatile("xsave64 (%0)" : : "r"(area), "a"(XSAVE_FEATURES), "d"(0) : "memory");
    else
        __asm__ volatile("fxsave64 (%0)" : : "r"(area) : "memory");
}

void vectors_restore(const void *area)
{
    if (has_xsave)
        __asm__ volatile("xrstor64 (%0)" : : "r"(area), "a"(XSAVE_FEATURES), "d"(0) : "memory");
    else
        __asm__ volatile("fxrstor64 (%0)" : : "r"(area) : "memory");
}

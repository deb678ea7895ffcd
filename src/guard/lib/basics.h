/*
 * What a C library would give. This one may be loaded beside any version of glibc or musl, or be
 * copied into a static program, so it needs nothing of them: what it imports may be absent.
 */
#ifndef GUARD_LIB_BASICS_H
#define GUARD_LIB_BASICS_H

#include <stddef.h>
#include <sys/mman.h>

#include "agent/core/sys.h"
#include "guard/abi.h"

#define EXPORTED __attribute__((visibility("default")))
#define OPTIONAL __attribute__((weak, visibility("default")))

/* Guard regions, from Linux 6.13: pages that fault without being a mapping of their own. */
#define ADVICE_GUARD_INSTALL 102
#define ADVICE_GUARD_REMOVE 103

static inline uint64_t round_up(uint64_t value, uint64_t step)
{
    return (value + step - 1) & ~(step - 1);
}

/* Anonymous memory, or 0. `address` is a hint, unless `flags` say more. */
uint64_t map_memory(uint64_t address, uint64_t size, int protection, int flags);

void bytes_fill(uint64_t address, uint8_t value, uint64_t size);
void bytes_copy(uint64_t to, uint64_t from, uint64_t size);
/* The address of the first byte that is not `value`, or 0. */
uint64_t bytes_find_other(uint64_t address, uint8_t value, uint64_t size);

/* Reads hexadecimal digits, and moves past them. */
uint64_t read_hex(const char **at);

/* Calls `take` with each part of a file that `separator` ends, cut to fit `line`. */
void read_lines(const char *path, char separator, char *line, size_t size,
                void (*take)(const char *line));

#endif

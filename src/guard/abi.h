/* What the heap guard's library, inside the target, shares with ptortoise. */
#ifndef GUARD_ABI_H
#define GUARD_ABI_H

#include <stdbool.h>
#include <stdint.h>

#define GUARD_LIBRARY_NAME "libptortoise-guard.so"
/* Holds LAYOUT or LAYOUT:ALIGNED in hexadecimal, or else the path of a struct guard_control. */
#define GUARD_VARIABLE "PTORTOISE_GUARD"
#define GUARD_STATE_SYMBOL "ptortoise_guard_state"
#define GUARD_PAGE 4096
#define GUARD_FRAMES 4

/* Where a block lies on its pages, between two that fault. */
enum guard_layout {
    GUARD_END,   /* its last byte is the last of a page */
    GUARD_START, /* its first byte is the first of a page */
    GUARD_LOOSE, /* misaligned as by GUARD_END, but with room after it: the control experiment */
};
#define GUARD_LAYOUT_NAMES                                                                         \
    {                                                                                              \
        "end", "start", "loose"                                                                    \
    }

/*
 * A block of an odd size cannot both end with a page and start at a multiple of 16, or of what
 * memalign was asked for. Few callers mind, so they are sorted into classes by address, and only
 * the classes that do get alignment.
 */
#define GUARD_CLASS_COUNT 64
#define GUARD_ALL_ALIGNED UINT64_MAX

struct guard_setting {
    enum guard_layout layout;
    uint64_t aligned; /* a bit for each class */
};

/* Shared memory, so that the setting can change under a fork server. */
struct guard_control {
    struct guard_setting setting;
    uint64_t limit_bytes; /* on all live blocks together; 0 for none */
    bool wants_stacks;
    uint32_t run; /* changes whenever a run begins */

    /* Written by the library. */
    bool loaded;
    bool has_rival;   /* the program brings a malloc of its own */
    bool has_spilled; /* there were too many blocks to guard them all */
    uint64_t n_blocks;
    uint64_t n_own_blocks; /* those that the C library did not ask for */
};

struct guard_block {
    uint64_t start, size; /* `start` is 0 in an empty place of the table */
    uint64_t pages, pages_size;
    uint32_t run;
    bool freed;
    uint8_t fence;                                               /* the library's own note */
    uint64_t allocated_at[GUARD_FRAMES], freed_at[GUARD_FRAMES]; /* return addresses, then 0 */
};

/* What the library finds by itself, and aborts for. All else is a fault on one of its pages. */
enum guard_complaint {
    GUARD_CONTENT,
    GUARD_WROTE_AFTER,
    GUARD_WROTE_BEFORE,
    GUARD_FREED_TWICE,
    GUARD_FREED_NO_BLOCK,
};

/* For a debugger, at GUARD_STATE_SYMBOL. */
struct guard_state {
    struct guard_block *blocks; /* a hash table by `start` */
    uint64_t capacity, count;
    enum guard_complaint complaint;
    uint64_t address; /* what the complaint is about */
};

/* Whether the address is on the block's pages, or on the one before or after them. */
static inline bool guard_block_is_near(const struct guard_block *block, uint64_t address)
{
    return block->start &&
           address - (block->pages - GUARD_PAGE) < block->pages_size + 2 * GUARD_PAGE;
}

#endif

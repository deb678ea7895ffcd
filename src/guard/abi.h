/* What the heap guard's library, inside the target, shares with ptortoise. */
#ifndef GUARD_ABI_H
#define GUARD_ABI_H

#include <stdbool.h>
#include <stdint.h>

#include "agent/abi.h"

#define GUARD_LIBRARY_NAME "libptortoise-guard.so"
/* Holds a setting as guard_setting_text writes it, or else the path of a struct guard_control. */
#define GUARD_VARIABLE "PTORTOISE_GUARD"
#define GUARD_PAGE 4096
#define GUARD_FRAMES 4

/* The arena lies in the agent's range, which a snapshot leaves as it is. */
#define GUARD_ARENA_BASE (AGENT_LIMIT - (UINT64_C(1) << 30))
#define GUARD_ARENA_SIZE (UINT64_C(272) << 20)
/* Its slots have 1, 2, 4 and so on pages. */
#define GUARD_SLOT_SIZES 6
/* Blocks from before the start point cannot lie there. So many get a mapping of their own. */
#define GUARD_MAX_EARLY 64
/* Making a freed slot fault takes two system calls. */
#define GUARD_MAX_REVOKED 8
/* A struct guard_state, and after it the pages of the strict guard's blocks. */
#define GUARD_STRICT_BASE UINT64_C(0x5f0000000000)
#define GUARD_STRICT_SIZE (UINT64_C(1) << 40)

/* Where a block lies on its pages, between two that fault. */
enum guard_layout {
    GUARD_END,   /* its last byte is the last of a page */
    GUARD_START, /* its first byte is the first of a page */
    GUARD_LOOSE, /* misaligned as by GUARD_END, but with room after it: the control experiment */
    GUARD_UNCHECKED, /* wherever the C library puts it */
};
#define GUARD_LAYOUT_NAMES                                                                         \
    {                                                                                              \
        "end", "start", "loose", "unchecked"                                                       \
    }

/*
 * A block of an odd size cannot both end with a page and start at a multiple of 16, or of what
 * memalign was asked for. Few callers mind, so they are sorted into classes by address, and only
 * the classes that do get alignment.
 */
#define GUARD_CLASS_COUNT 64
#define GUARD_ALL_ALIGNED UINT64_MAX

/* Errors that are let pass. Reads need no bit where a block is only given more room. */
enum guard_allowance {
    GUARD_MAY_WRITE_AFTER = 1,
    GUARD_MAY_WRITE_BEFORE = 2,
    GUARD_MAY_READ_FREED = 4,
    GUARD_MAY_WRITE_FREED = 8,
    GUARD_MAY_FREE_TWICE = 16,
    GUARD_MAY_LEAK = 32,
    GUARD_MAY_READ_UNSET = 64,
    GUARD_MAY_SEEK_ZERO = 128, /* the room holds zeroes, at which a string ends */
};

/*
 * Lets a run go past a known error, by changing the blocks that are allocated at one site. A site
 * is the low 12 bits of malloc's return address, then those of its caller's, and above them how
 * many words apart the two lie on the stack; so a wrapper such as xmalloc does not excuse all
 * blocks.
 */
struct guard_excuse {
    uint32_t site;
    uint16_t room_after, room_before;
    uint32_t allowances;
};

#define GUARD_MAX_EXCUSES 64
#define GUARD_MAX_ROOM 2048

struct guard_excuses {
    uint32_t count;
    struct guard_excuse of[GUARD_MAX_EXCUSES];
};

struct guard_setting {
    enum guard_layout layout;
    uint64_t aligned; /* a bit for each class */
    bool patterned;   /* what malloc returns holds a pattern, and not zeroes */
    bool finds_leaks; /* the strict guard's only */
    bool starts_late; /* what the constructors of libraries allocate is not guarded */
    struct guard_excuses excuses;
};

/* What the library finds by itself, and aborts for. All else is a fault on one of its pages. */
enum guard_complaint {
    GUARD_CONTENT,
    GUARD_WROTE_AFTER,
    GUARD_WROTE_BEFORE,
    GUARD_FREED_TWICE,
    GUARD_FREED_NO_BLOCK,
    GUARD_WROTE_FREED,
    GUARD_LEAKED,
    GUARD_MADE_LAST, /* no error: stacks are wanted, and this is block `last_patterned` */
};

/* A tag is a hash of where a block was allocated, which costs less than a site. */
#define GUARD_TAG_COUNT 4096

/* Shared memory, so that the setting can change under a fork server. */
struct guard_control {
    uint32_t run; /* odd during a run */
    bool wants_restart;

    /* Read as the process starts. */
    bool uses_arena;    /* for the blocks of a run; the others are the C library's */
    bool lacks_regions; /* behave as on a kernel without guard regions */
    uint32_t prebuilt[GUARD_SLOT_SIZES]; /* slots to make before the start point */

    bool wants_stacks;
    uint64_t limit_bytes;    /* on all live blocks together; 0 for none */
    uint64_t last_patterned; /* unless 0, later blocks of the process are not */
    struct guard_setting setting;
    /* Unless 0: the slots of GUARD_MAX_REVOKED frees, from the one with this number, fault. */
    uint32_t first_revoked;
    /* If there is one, the setting for a fork server on its way to the start point. */
    bool has_start_up;
    struct guard_setting start_up;
    uint64_t n_early_skipped; /* of those blocks, which beside an arena are not all guarded */

    /* Written by the library. */
    bool loaded;
    bool has_rival;   /* the program brings a malloc of its own */
    bool lacks_arena; /* there was no address space for it */
    bool has_spilled; /* there were too many blocks to guard them all */
    uint64_t n_blocks;
    uint64_t n_own_blocks; /* those that the C library did not ask for */
    uint64_t n_early;      /* those among them that came before the start point */
    uint32_t used[GUARD_SLOT_SIZES], n_frees; /* in the arena, by the last run */
    uint32_t complaint; /* unless 0, its enum guard_complaint times GUARD_TAG_COUNT, plus a tag */
    uint64_t
        live_tags[GUARD_TAG_COUNT / 64]; /* a bit for each that a block in the arena had at exit */
};

/* A block and the filler around it. */
struct guard_span {
    uint64_t start, size;
    uint16_t before, after;           /* bytes of filler */
    uint16_t room_before, room_after; /* the excused part of those, next to the block */
    uint16_t tag;
    uint8_t allowances;
    bool freed;
};

/* A block of the strict guard. */
struct guard_block {
    struct guard_span span; /* `start` is 0 in an empty place of the table */
    uint64_t pages, pages_size;
    uint32_t run, site;
    uint8_t fence, mark;                                         /* the library's own notes */
    uint64_t allocated_at[GUARD_FRAMES], freed_at[GUARD_FRAMES]; /* return addresses, then 0 */
};

#define GUARD_STATE_MAGIC UINT64_C(0x6472617567747470)

/* For a debugger. */
struct guard_state {
    uint64_t magic;
    uint64_t code_start, code_end; /* the library's own */
    struct guard_block *blocks;    /* a hash table by `start` */
    uint64_t capacity, count;
    enum guard_complaint complaint;
    uint64_t address; /* what the complaint is about */
};

/* Whether the address is on the block's pages, or on the one before or after them. */
static inline bool guard_block_is_near(const struct guard_block *block, uint64_t address)
{
    return block->span.start &&
           address - (block->pages - GUARD_PAGE) < block->pages_size + 2 * GUARD_PAGE;
}

#endif

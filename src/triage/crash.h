/* What is seen of one crash, and which crashes are one bug. */
#ifndef TRIAGE_CRASH_H
#define TRIAGE_CRASH_H

#include <limits.h>
#include <stddef.h>

#include "cfg/x86/disassembly.h"
#include "guard/abi.h"

/* Enough to see a recursion go round several times. */
#define MAX_FRAMES 256
#define MAX_CRASH_MODULES 24
#define NO_MODULE (-1)

/* In the order in which bugs are listed. */
enum crash_kind {
    CRASH_WILD_JUMP,
    CRASH_STACK_SMASHING,
    CRASH_BUFFER_OVERFLOW,
    CRASH_USE_AFTER_FREE,
    CRASH_DOUBLE_FREE,
    CRASH_INVALID_FREE,
    CRASH_HEAP_OVERFLOW,
    CRASH_HEAP_UNDERFLOW,
    CRASH_HEAP_CORRUPTION,
    CRASH_INVALID_ACCESS,
    CRASH_UNINITIALISED_VALUE,
    CRASH_DATA_RACE,
    CRASH_NULL_DEREFERENCE,
    CRASH_STACK_EXHAUSTION,
    CRASH_ARITHMETIC,
    CRASH_ILLEGAL_INSTRUCTION,
    CRASH_UNDEFINED_BEHAVIOUR,
    CRASH_SANITIZER_REPORT,
    CRASH_ASSERTION,
    CRASH_UNCAUGHT_EXCEPTION,
    CRASH_ABORT,
    CRASH_SIGNAL,
    CRASH_EXIT_CODE,
    CRASH_MEMORY_LEAK,
    /* These two are no crashes, but they too have a stack and a place. See stall.h. */
    CRASH_MEMORY_BLOW_UP,
    CRASH_HANG,
};

enum access {
    ACCESS_NONE,
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_EXECUTE,
};

struct site {
    int module;        /* an index into the crash's paths, or NO_MODULE */
    bool is_caller;    /* `vaddr` is a return address */
    uint64_t vaddr;    /* a run-time address with NO_MODULE */
    uint64_t function; /* where that starts, by the unwind table; or 0 */
    uint64_t slot; /* a caller's return address lay so far above the first frame's stack pointer */
    bool
        is_run_time; /* a C library or a sanitizer that is linked into one of the program's files */
};

struct sites {
    size_t count;
    struct site of[MAX_FRAMES]; /* innermost first */
};

/* It holds no pointers, so that processes can share it. */
struct crash {
    enum crash_kind kind;
    int signal;
    enum access access;
    unsigned access_size; /* 0 if it is not known */
    bool has_address;
    uint64_t address;      /* that faulted */
    uint64_t access_start; /* of the whole access, which may begin before that */
    bool was_raised;       /* the program sent the signal itself */
    char instruction[INSN_TEXT_SIZE];
    char message[256];   /* the C library's or a sanitizer's, before it aborted */
    uint64_t source_key; /* of a place that only the message names; otherwise 0 */
    bool is_sanitized;   /* a sanitizer reported it */
    bool has_forked;     /* the run had started another process */

    bool is_in_loop; /* of a hang: the first frame is the head of the loop that goes on */

    bool has_block;  /* the heap guard knows which block was misused */
    bool found_late; /* by the filler around it, so `stack` is not the culprit's */
    uint64_t block_start, block_size;
    uint32_t block_site; /* as in struct guard_excuse */
    struct sites stack, allocated_at, freed_at;

    int n_modules;
    char modules[MAX_CRASH_MODULES][PATH_MAX];
};

const char *crash_kind_name(enum crash_kind kind);

/* The index of a path, which is added if it is new; NO_MODULE if there is no room. */
int crash_module(struct crash *crash, const char *path);
/* Whether the site is in the program or its libraries, and not in the run-time system. */
bool crash_site_is_own(const struct crash *crash, const struct site *site);

/* Where the program went wrong; NULL without a stack. */
const struct site *crash_place(const struct crash *crash);

/* Whether one place may well stand for many mistakes, as a program's own `fatal()` does. */
bool crash_is_vague(const struct crash *crash);

static inline bool crash_is_stall(const struct crash *crash)
{
    return crash->kind == CRASH_HANG || crash->kind == CRASH_MEMORY_BLOW_UP;
}

/* Whether the site's function goes round in a recursion that is the cause of the crash. */
bool crash_recurs_at(const struct crash *crash, const struct site *site);
/* Whether it is an access beside a known block, which a function may make at several places. */
bool crash_overruns_block(const struct crash *crash);
/* Equal for the kinds that one mistake gives by turns. */
uint64_t crash_family(const struct crash *crash);

/* The frames that tell a bug from others. */
struct frame_choice {
    size_t count;
    const struct site *of[MAX_FRAMES];
};

/* The place, and then its callers in the program's own code, up to `depth` in all. For a leak that
 * the guard found, they are those of its allocation. */
void crash_choose_frames(const struct crash *crash, unsigned depth, struct frame_choice *out);
/* The frames of `allocated_at` that tell the block from others. */
void crash_choose_allocation(const struct crash *crash, struct frame_choice *out);

/*
 * Crashes that share a key are one bug. Each has the key of its place, or a recursion one for each
 * function. An overflow has one more, for its function, its block and its access.
 */
struct crash_keys {
    size_t count;
    uint64_t of[MAX_FRAMES]; /* the first is the bug's id */
};

/* `depth` is how many of the program's own frames count. */
void crash_keys(const struct crash *crash, unsigned depth, struct crash_keys *out);
/* Whether they are one bug at one place. */
bool crash_is_same_bug(const struct crash *a, const struct crash *b);
uint64_t crash_stack_hash(const struct crash *crash);

#endif

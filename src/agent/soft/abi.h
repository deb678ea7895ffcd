/*
 * What the translator in the host and the run-time system in the target agree on.
 *
 * The host writes the cache; the target maps it from a read-only descriptor, so no stray store can
 * spoil it. Each thread has a slot, shared with the host: a stack for the run-time system, the
 * struct thread that gs points to, and the thread's packets.
 *
 * While traced code runs, r11 points to the next packet and the program's own r11 rests in the
 * struct thread. That makes a conditional branch cost one store and one lea.
 */
#ifndef AGENT_SOFT_ABI_H
#define AGENT_SOFT_ABI_H

#include "agent/abi.h"

/* The parts of the cache, as offsets. */
#define CACHE_BASE AGENT_END
#define CACHE_TABLE_SIZE 0x10000
#define CACHE_TABLES 0 /* in the order of enum pad */
#define CACHE_MARK_COUNT (TABLE_COUNT * CACHE_TABLE_SIZE)
#define CACHE_CODE (CACHE_MARK_COUNT + 64)
#define CACHE_EXITS                                                                                \
    0x0c000000 /* stubs for branches not linked yet, away from the code that runs                  \
                */
#define CACHE_MARKS 0x10000000
#define CACHE_SIZE 0x20000000

#define SLOTS_BASE (AGENT_BASE + 0x28000000)
#define SLOT_MOST_SIZE 0x10000000ULL
#define SLOT_LEAST_SIZE 0x100000
#define SLOT_SIGNAL_STACK 0x1000 /* lets us see a child's stack overflow */
#define SLOT_SIGNAL_STACK_SIZE 0x40000
#define SLOT_THREAD 0x49200 /* the stack's top, the struct and the first packets share a page */
#define SLOT_PACKETS (SLOT_THREAD + 0x240)
#define SLOT_PRIVATE_HANDLERS 0 /* for a vfork child, which shares memory but not its handlers */

/* Offsets in struct thread, for assembly and for translated code. */
#define THREAD_TRACE 0x00
#define THREAD_R11 0x08
#define THREAD_SPILL0 0x10
#define THREAD_SPILL1 0x18
#define THREAD_NEXT_PC 0x20
#define THREAD_GS 0x28
#define THREAD_SELF 0x30
#define THREAD_PAD 0x38
#define THREAD_RESUME 0x40
#define THREAD_MASK 0x48
#define THREAD_RFLAGS 0x50
#define THREAD_REGS 0x58

#ifndef __ASSEMBLER__
#include <stdbool.h>
#include <stddef.h>

#include "agent/caught.h"

/*
 * Slots come in tiers of 1, 2, 4... that each take at most `tier` bytes, a power of two. Unless
 * `ulimit -v` or `ulimit -f` is low, that is so many that all slots have the greatest size.
 */
static inline uint64_t slot_size(uint64_t tier, uint32_t slot)
{
    uint64_t share = tier >> (31 - __builtin_clz(slot + 1));

    return share < SLOT_MOST_SIZE ? share : SLOT_MOST_SIZE;
}

static inline uint64_t slot_offset(uint64_t tier, uint32_t slot)
{
    uint64_t offset = 0;
    uint32_t first = 0;

    for (; 2 * first + 1 <= slot; first = 2 * first + 1)
        offset += (first + 1) * slot_size(tier, first);
    return offset + (slot - first) * slot_size(tier, slot);
}

static inline uint32_t slot_count(uint64_t tier)
{
    uint64_t count = 2 * tier / SLOT_LEAST_SIZE - 1;

    return count < SLOT_COUNT ? (uint32_t)count : SLOT_COUNT;
}

/* Offsets in a slot of this size. Once full, the trace circles between these two. */
#define SLOT_GUARD(size) ((size)-AGENT_PAGE)
#define SLOT_OVERRUN(size) (SLOT_GUARD(size) - (size) / 256)

/*
 * A region is one mapping of one file at one address. Translations belong to a region, and a
 * process can reach them only while its own key for that region is set. So two libraries that take
 * turns at one address never run each other's code.
 */
#define REGION_COUNT 8192
#define REGION_UNKNOWN 0   /* in a request: the host must read the process's maps */
#define REGION_GENERATED 1 /* code without a file: checked against memory each time it runs */
/* Keeps a cleared key from matching a jump to a small address. Also the largest region. */
#define REGION_KEY_BIAS 0x40000000

static inline uint64_t region_key(uint64_t start)
{
    return -(start + REGION_KEY_BIAS);
}

enum request_kind {
    REQUEST_CODE,   /* the translation of `pc` */
    REQUEST_LOOKUP, /* the same, and enter it in `table` */
    REQUEST_REGION, /* only the region of `pc` */
    REQUEST_EXEC,   /* follow this thread through the exec that it is about to call */
};

struct request {
    _Atomic uint32_t pending; /* set by the thread, cleared by the host */
    uint8_t kind;
    uint8_t table;
    uint8_t
        reprotected; /* [start, end) was made executable later, so it may differ from its file */
    bool traced;     /* answer */
    int32_t pid, tid;
    uint32_t region;     /* question and answer */
    uint32_t maps_epoch; /* changes whenever the process's mappings do */
    uint64_t pc, stop_pc;
    uint64_t start, end; /* asked: how far `reprotected` holds around pc; answered: the region */
    uint64_t alias;      /* answer: add this to an address to get its name in packets */
    uint64_t code;       /* answer: 0 if pc cannot be executed, or the cache is full */
};

struct thread {
    uint64_t trace; /* where the next packet goes, unless r11 holds that */
    uint64_t r11;
    uint64_t spill[2];
    uint64_t next_pc; /* the program's address that control is on its way to */
    uint64_t gs;      /* the gs base as the program believes it */
    struct thread *self;
    uint64_t pad;
    uint64_t resume; /* where the run-time system leaves to */
    uint64_t mask;   /* the signal mask to leave with */
    uint64_t rflags;
    uint64_t regs[REG_COUNT];
    uint32_t slot;
    uint8_t overrun; /* the packets did not fit */
    bool deferring;
    struct handler *handlers;
    struct caught caught;
    uint64_t deferred_mask;
    uint64_t deferred_info[16]; /* a siginfo_t */
    struct request request;
};

_Static_assert(offsetof(struct thread, self) == THREAD_SELF, "see the offsets above");
_Static_assert(offsetof(struct thread, regs) == THREAD_REGS, "see the offsets above");
_Static_assert(sizeof(struct thread) <= SLOT_PACKETS - SLOT_THREAD, "it runs into the packets");

enum mark_flag {
    MARK_BOUNDARY = 1, /* between two of the program's instructions: a signal may be delivered */
    MARK_TRACING = 2,  /* packets are on */
    MARK_SWAPPED = 4,  /* r11 holds the trace pointer */
    MARK_REDIRECT = 8, /* a fault here is ours: go on at `pc`, which is in the cache */
};

#define NO_REG 0xff

/* How a place in the cache maps back to the program. Sorted by offset; CACHE_MARKS holds them. */
struct code_mark {
    uint32_t offset;
    uint8_t flags;
    uint8_t spilled[2]; /* the registers whose true values are in `spill`, or NO_REG */
    uint64_t pc;
};

/* The first byte of a packet with a six-byte address (SDM vol. 3C, "IP Compression"). */
enum ip_packet {
    SOFT_TIP = 0x6d,
    SOFT_PGE = 0x71,
    SOFT_PGD = 0x61,
    SOFT_FUP = 0x7d
};
#define IP_PACKET_SIZE 7
#define PACKET_PGD_NO_IP 0x01
#define PACKET_NOT_TAKEN 0x04
#define PACKET_TAKEN 0x06

/* The packet as one little-endian store. Its eighth byte is 0, which is PAD. */
static inline uint64_t ip_packet_word(enum ip_packet packet, uint64_t ip)
{
    return packet | (ip << 16 >> 8);
}

#endif
#endif

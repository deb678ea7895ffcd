/*
 * The finished graph: flat arrays that refer by index. The cache stores them as they are, so they
 * hold no pointer, no bool and no padding.
 */
#ifndef CFG_GRAPH_H
#define CFG_GRAPH_H

#include "base/array.h"
#include "base/map.h"
#include "base/search.h"
#include "cfg/cfg.h"
#include "cfg/x86/insn.h"

#define CFG_NONE UINT32_MAX
/* The analysis stops after this many branches, which bounds its memory. */
#define CFG_MAX_BRANCHES (1U << 23)
#define CFG_MAX_CASES (1U << 16)

/* In the order in which the search for loops follows them. */
enum edge_kind {
    EDGE_FALL, /* into a jump target, with no branch: absent from traces */
    EDGE_NOT_TAKEN,
    EDGE_TAKEN,
    EDGE_JUMP,
    EDGE_TABLE,
    EDGE_UNWIND, /* from a call to its landing pad: absent from traces */
    EDGE_CALL,
};

struct cfg_edge {
    uint64_t src, dst; /* src is an instruction, not a block */
    uint32_t block;    /* at dst; CFG_NONE if that is not code of this module */
    uint8_t kind;
    uint8_t back;
    uint16_t unused;
};

/* Calls that return do not end a block. */
struct cfg_block {
    uint64_t start, end;
    uint32_t first_edge, edge_count;
    uint32_t part;
    uint32_t unused;
};

/* Neighbouring blocks of one function. A function goes by the index of the part with its entry. */
struct cfg_part {
    uint64_t start, end;
    uint32_t name; /* an offset in the graph's names; 0 is the empty name */
    uint32_t first_block, block_count;
    uint32_t function;
    uint32_t has_frame; /* rbp is the function's frame pointer */
    uint32_t is_stub;
};

/* A jump to `base` plus the signed entry at `vaddr + index * entry_size`. */
struct jump_table {
    uint64_t jump, load; /* instructions; they may be the same */
    uint64_t vaddr, base;
    uint64_t index_at;  /* the instruction that reads the register `index` */
    uint64_t check;     /* the cmp or sub that bounds the index; 0 if none was found */
    uint64_t otherwise; /* where that check sends an index past the table */
    uint64_t first;     /* the value that becomes index 0 */
    uint32_t first_case, count;
    uint32_t entry_size;
    int32_t index;
};

struct cfg_note {
    uint64_t vaddr, notes;
};

/* What is known about the instruction, the function or the GOT slot at an address. */
enum note {
    NOTE_RISKY = 1 << 0,        /* a function, or its stub or slot */
    NOTE_NORETURN = 1 << 1,     /* the same, going by its name */
    NOTE_ERROR = 1 << 2,        /* the same: GNU error(), whose first argument says if it returns */
    NOTE_SLOT = 1 << 3,         /* holds the address of a function */
    NOTE_STUB = 1 << 4,         /* the start of an entry of the PLT */
    NOTE_PAD = 1 << 5,          /* a landing pad */
    NOTE_CALLS_RISKY = 1 << 6,  /* a call or a jump through a register */
    NOTE_LAST_CALL = 1 << 7,    /* a call that does not return */
    NOTE_LOADS_TARGET = 1 << 8, /* reads a jump table */
    NOTE_LATCH = 1 << 9,        /* falling through from here is a back edge */
    NOTE_RETURNS = 1 << 10,     /* a function that returns, though its code does not show it */
    /* A field, not a flag: which of the comparers a function is, or a call by register reaches. */
    NOTE_COMPARER = 0xff << 16,
    /* What a slot, a stub or a register takes over from the function that it leads to. */
    NOTES_OF_CALLEE = NOTE_RISKY | NOTE_NORETURN | NOTE_COMPARER,
};

struct cfg {
    struct insn_reader reader;
    ARRAY(struct cfg_part) parts;   /* sorted */
    ARRAY(struct cfg_block) blocks; /* sorted */
    ARRAY(struct cfg_edge) edges;   /* block by block */
    /* A copy of the back edges and the table edges, sorted by src and dst. */
    ARRAY(struct cfg_edge) notable;
    ARRAY(struct jump_table) tables; /* sorted */
    ARRAY(uint64_t) cases;           /* table by table */
    ARRAY(char) names;
    ARRAY(struct cfg_note) notes;
    struct map notes_at; /* an index into the notes */
    bool lacks_names;
    bool gave_up; /* at a limit, so that some code is missing */
    bool from_cache;
};

/* cfg_build without the cache. */
struct cfg *cfg_analyse(const struct image *image, const struct risky_list *risky);

static inline unsigned cfg_notes(const struct cfg *cfg, uint64_t vaddr)
{
    uint32_t index = map_get(&cfg->notes_at, vaddr);

    return index == MAP_NONE ? 0 : (unsigned)cfg->notes.items[index].notes;
}

static inline bool cfg_edge_is_traced(const struct cfg_edge *edge)
{
    return edge->kind != EDGE_FALL && edge->kind != EDGE_UNWIND;
}

static inline uint32_t cfg_block_function(const struct cfg *cfg, uint32_t block)
{
    return cfg->parts.items[cfg->blocks.items[block].part].function;
}

/* The function whose addresses include `vaddr`, or CFG_NONE. */
static inline uint32_t cfg_function_at(const struct cfg *cfg, uint64_t vaddr)
{
    size_t count = count_up_to(&cfg->parts, vaddr);

    if (count == 0 || vaddr >= cfg->parts.items[count - 1].end)
        return CFG_NONE;
    return cfg->parts.items[count - 1].function;
}

/* NOTES_OF_CALLEE, for the function that a call or a tail call reaches; else 0. */
unsigned cfg_callee_notes(const struct cfg *cfg, uint64_t vaddr, const struct insn *insn);

/* The weights of one instruction. `last` tells whether a destination's weights end with it. */
struct weights cfg_weigh_insn(const struct cfg *cfg, uint64_t vaddr, const struct insn *insn,
                              bool *last);

#endif

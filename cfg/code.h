/*
 * The analysis's working copy of a module: a mark for each byte of code, and the branches that lead
 * to each instruction. Most passes work here, on instructions, so that blocks are cut only once.
 */
#ifndef CFG_CODE_H
#define CFG_CODE_H

#include "cfg/elf/facts.h"
#include "cfg/graph.h"

struct mark {
    uint16_t length : 4; /* 0: no known instruction starts here */
    uint16_t kind : 4;
    uint16_t target : 1;    /* of a jump or an exception */
    uint16_t start : 1;     /* of a function or a cold part */
    uint16_t entered : 1;   /* called or named, so no cold part */
    uint16_t pointed : 1;   /* its address is taken */
    uint16_t returns : 1;   /* some path from here returns to the caller */
    uint16_t no_return : 1; /* a call or a jump to something that never returns */
    uint16_t resolved : 1;  /* a jump through a known table */
    uint16_t in_block : 1;
};

/* A branch, a call or a way to a landing pad. */
struct link {
    uint64_t src, dst;
    uint32_t next; /* with the same dst */
    uint8_t kind;
};

struct span {
    uint64_t vaddr, size;
    struct mark *marks;
};

struct code {
    struct cfg *cfg;
    struct facts facts;
    ARRAY(struct span) spans; /* the executable segments */
    struct span recent;
    struct mark outside;

    ARRAY(struct link) links;
    struct map links_to;
    ARRAY(uint64_t) pending;      /* to be decoded */
    ARRAY(uint64_t) indirect;     /* calls and jumps */
    ARRAY(uint64_t) frame_setups; /* each mov rbp, rsp */
    struct map referenced;        /* addresses at which some piece of data begins */
    struct map stub_slots;        /* from a stub to its slot's index in the facts */
    bool loads_callees;           /* a noted function's address goes into a register */

    /* values.c searches with these, which are kept to save allocations. */
    ARRAY(uint64_t) queue;
    struct map seen;
    uint32_t search;

    uint64_t branches_left, steps_left;
};

void code_init(struct code *code, struct cfg *cfg);
void code_free(struct code *code);

struct mark *code_find_mark(struct code *code, uint64_t vaddr);

/* Outside the code, this is a blank mark that forgets what is written to it. */
static inline struct mark *code_mark(struct code *code, uint64_t vaddr)
{
    uint64_t offset = vaddr - code->recent.vaddr;

    return offset < code->recent.size ? &code->recent.marks[offset] : code_find_mark(code, vaddr);
}

static inline bool mark_falls_through(struct mark mark)
{
    return mark.kind == INSN_BRANCH || (!insn_ends_block(mark.kind) && !mark.no_return);
}

/* Whether the code at `vaddr` begins with these bytes, none of which may be NUL. */
bool code_matches(const struct code *code, uint64_t vaddr, const char *bytes);

/* Searches draw on one budget, in proportion to the code, so that no file can make them hang. */
static inline bool code_take_step(struct code *code)
{
    if (code->steps_left == 0)
        return false;
    code->steps_left--;
    return true;
}

bool code_take_branch(struct code *code);

void code_add_note(struct code *code, uint64_t vaddr, unsigned notes);
/* Also marks `dst`, and leaves it pending if it is new. */
void code_add_link(struct code *code, uint64_t src, uint64_t dst, enum edge_kind kind);

/* Lists the instructions from which control reaches one instruction. */
struct sources {
    uint64_t dst;
    unsigned fall_lengths; /* a bit for each: instructions may overlap */
    uint32_t link;
};

struct sources code_sources(struct code *code, uint64_t dst);
/* Gives EDGE_FALL for a branch that is not taken, too. */
bool code_next_source(const struct code *code, struct sources *sources, struct link *out);

#endif

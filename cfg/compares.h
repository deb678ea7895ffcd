/*
 * Where a module compares values, described so that a debugger stopped there can read both sides.
 * All addresses are vaddrs. Nothing here is computed until it is asked for.
 */
#ifndef CFG_COMPARES_H
#define CFG_COMPARES_H

#include "base/array.h"
#include "cfg/cfg.h"
#include "cfg/comparers.h"
#include "cfg/x86/operand.h"

enum compare_kind {
    COMPARE_CMP,
    COMPARE_SUB,
    COMPARE_TEST, /* left & right against 0; both are often the same register */
    COMPARE_XOR,  /* one piece of an inlined memcmp */
};

/* When the branch is taken, in the order of the encoding. Below and above are unsigned. */
enum condition {
    IF_OVERFLOW,
    IF_NO_OVERFLOW,
    IF_BELOW,
    IF_NOT_BELOW,
    IF_EQUAL,
    IF_NOT_EQUAL,
    IF_NOT_ABOVE,
    IF_ABOVE,
    IF_SIGN,
    IF_NO_SIGN,
    IF_PARITY,
    IF_NO_PARITY,
    IF_LESS,
    IF_NOT_LESS,
    IF_NOT_GREATER,
    IF_GREATER,
};

/* A comparison with one use of its result. One that feeds two branches is listed twice. */
struct compare {
    uint64_t user;             /* a conditional branch, a setcc or a cmovcc */
    uint64_t taken, not_taken; /* both 0 unless the user is a branch */
    uint64_t vaddr;            /* read the operands before this instruction runs */
    struct operand left, right;
    uint64_t constant; /* an operand's value, if the code just before fixes it; else 0 */
    uint8_t width;     /* 1, 2, 4 or 8 bytes */
    uint8_t kind, condition;
};

/* The switch goes to cases[index] if index < count, where index = the switch's value - first. */
struct switch_site {
    uint64_t jump;
    uint64_t vaddr; /* read the index before this: the check of its range, if there is one */
    struct operand index;
    uint8_t width;
    uint32_t count;
    uint64_t first;
    uint64_t otherwise; /* the default case; 0 if the range is not checked */
    uint64_t *cases;
};

/* A call, or a tail call. Read the arguments before it runs. */
struct compare_call {
    uint64_t vaddr;
    const struct comparer *function;
    uint64_t left, right, length; /* the arguments that the code just before fixes; else 0 */
};

/* Each array is sorted by its first field. */
struct compares {
    ARRAY(struct compare) compares;
    ARRAY(struct switch_site) switches;
    ARRAY(struct compare_call) calls;
};

/* Reads all of the module's code once more. The result does not refer to the graph. */
struct compares *compares_find(const struct cfg *cfg);
void compares_free(struct compares *compares);

/* The comparisons that feed one branch: several if paths join there, or for an inlined memcmp. */
const struct compare *compares_feeding(const struct compares *compares, uint64_t branch,
                                       size_t *count);

#endif

/*
 * A function's instructions without all that a rebuild changes: addresses, registers, the layout of
 * the stack, and the line numbers in assertions.
 */
#ifndef TRIAGE_STEPS_H
#define TRIAGE_STEPS_H

#include "triage/graphs.h"

struct step {
    uint64_t vaddr, end;
    uint32_t block;
    /* Steps with one number run in a row: a passage ends with a block, or with a call. */
    uint32_t passage;
    /* A hash of its access, its constant, its string and its callee; 0 if it has none of them. */
    uint64_t effect;
    uint16_t operation;   /* 0 for one that only moves values about */
    int64_t displacement; /* of its access, such as the offset of a field */
};

typedef ARRAY(struct step) step_list;

/* Imported functions are always known by name, and with `use_names` others too. */
step_list steps_read(struct graph_function function, bool use_names);

/* The least hashes of the function's longer strings, such as its error messages. Returns how many.
 */
size_t steps_messages(struct graph_function function, uint64_t *out, size_t most);

/* A hash of the constants whose comparison, or whose case in a switch, leads to the block; or 0. */
uint64_t steps_condition(const struct outline *outline, uint32_t block);

/* A hash of its name without what compilers append; 0 if it has none. */
uint64_t steps_function_name(struct graph_function function);

#endif

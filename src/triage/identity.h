/* Names for functions and instructions that stay the same when a program is built again. */
#ifndef TRIAGE_IDENTITY_H
#define TRIAGE_IDENTITY_H

#include "triage/graphs.h"

#define IDENTITY_MESSAGES 8

/* All are hashes. Only the first two are unique in their module. */
struct identity {
    uint64_t function;    /* from its name, or else from its code */
    uint64_t instruction; /* from the passage around it, and mostly from the function too */

    uint64_t name;      /* the function's; 0 if it has none, or names are not used */
    uint64_t copy;      /* the same as for this instruction in a copy of the function */
    uint64_t passage;   /* with its condition; 0 if code like this is everywhere */
    uint64_t effect;    /* what the instruction itself does */
    unsigned n_callers; /* direct calls of the function */
    size_t n_messages;  /* of a function without a name; a later version will keep some */
    uint64_t messages[IDENTITY_MESSAGES];
};

/* Without `use_names`, the answer is the one that a stripped copy of the module would give. */
struct identity identity_of(struct graphs *graphs, const struct crash *crash,
                            const struct site *site, bool use_names);

#endif

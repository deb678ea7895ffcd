/*
 * No one layout of the heap shows every error, so a campaign's runs take turns. Each turn is a
 * burst of runs, which keeps the caches and the snapshot warm. It does no I/O.
 */
#ifndef FUZZ_FINDINGS_ROTATION_H
#define FUZZ_FINDINGS_ROTATION_H

#include <stdbool.h>
#include <stdint.h>

enum variant {
    VARIANT_USUAL,   /* as rotation_usual says; coverage comes from these runs alone */
    VARIANT_END,     /* blocks end with a page, and hold zeroes */
    VARIANT_PATTERN, /* they hold no zeroes, at which a string would end; and some fault once freed
                      */
    VARIANT_START,   /* blocks start with a page */
    VARIANT_UNCHECKED, /* a wild access that lands in another block may fault in the C library's
                          heap */
};

#define ROTATION_SAMPLES 7

/* Zeroed at first. */
struct rotation {
    uint64_t n_runs, n_left;
    unsigned turn;
    double costs[ROTATION_SAMPLES]; /* of a checked run, over an unchecked one */
    unsigned n_costs;
    double cost;  /* their median */
    bool is_dear; /* only a share of the runs is checked */
};

enum variant rotation_usual(const struct rotation *rotation);
/* For the next mutated input. VARIANT_USUAL wherever that is the same. */
enum variant rotation_next(struct rotation *rotation);

/* Whether that was the last of the unchecked ones, and so is a good one to run both ways. */
bool rotation_wants_cost(const struct rotation *rotation);
void rotation_add_cost(struct rotation *rotation, uint64_t checked_us, uint64_t unchecked_us);

#endif

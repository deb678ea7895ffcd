/* Turns what probes have read into patches: for each operand, the values that flip its site. */
#ifndef FUZZ_STAGES_SOLVER_GOALS_H
#define FUZZ_STAGES_SOLVER_GOALS_H

#include "fuzz/mutate/dictionary.h"
#include "fuzz/stages/solver/frontier.h"
#include "fuzz/stages/solver/patch.h"

/* The runs of an input and of its coloured twin, with the same sites. */
struct evidence {
    const uint8_t *twins[2];
    size_t size, used; /* `used` leaves out the padding */
    uint32_t near;     /* where to look first */
    const site_list *sites;
    const struct probe_log *logs[2];
    const struct frontier *frontier;
    bool thorough;            /* also take weak matches, and cases that the queue has reached */
    bool only_last;           /* of each site's readings */
    struct dictionary *words; /* gains the constant strings that the input was compared with */
};

/* Replaces what `out` held. The patches are sorted by rank. */
void goals_derive(const struct evidence *evidence, struct patches *out);

#endif

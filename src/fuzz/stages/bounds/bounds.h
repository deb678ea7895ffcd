/* Where coverage accounting looks at values: the two kinds of attempt of the bounds stage. */
#ifndef FUZZ_STAGES_BOUNDS_BOUNDS_H
#define FUZZ_STAGES_BOUNDS_BOUNDS_H

#include "fuzz/stages/solver/tries.h"

/* A queue entry, and the path that it has just taken. */
struct traced_entry {
    struct bytes input;
    const struct input_layout *layout;
    struct hits path;
};

/* Finds the numbers that reach the sinks whose turn it is, and drives each to its limits. */
void extremes_try(struct tries *tries, struct frontier *sinks, const struct traced_entry *entry);

/* By edge: how often a stretch has been aimed at it. A zeroed one is empty. */
typedef ARRAY(uint8_t) stretch_turns;

/* Finds bytes that drive a loop or a recursion, and repeats them up to the greatest size. */
void stretch_try(struct tries *tries, stretch_turns *turns, const struct traced_entry *entry);

#endif

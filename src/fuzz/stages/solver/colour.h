/*
 * Colourisation: a twin of an input that takes the same path with as many other bytes as possible.
 * An operand that differs between the two shows where in the input it came from.
 */
#ifndef FUZZ_STAGES_SOLVER_COLOUR_H
#define FUZZ_STAGES_SOLVER_COLOUR_H

#include "base/file.h"
#include "base/rng.h"

struct colouring {
    struct bytes plain;
    size_t used; /* the rest is padding */
    /* Letters stay letters, and text keeps its punctuation, so that words stay where they are. */
    bool keeps_words;
    unsigned max_runs;
    struct rng *rng;
    /* Returns 1 if the input takes the plain one's path, 0 if not, or -1 to end the search. */
    int (*keeps_path)(void *context, struct bytes input);
    void *context;
};

/* Fills `twin`, of the plain input's size. Returns how many bytes differ. */
size_t colour_input(const struct colouring *colouring, uint8_t *twin);

#endif

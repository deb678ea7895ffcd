/* Random changes to an input: stacked havoc operators, and splicing. */
#ifndef FUZZ_MUTATE_MUTATE_H
#define FUZZ_MUTATE_MUTATE_H

#include "base/rng.h"
#include "fuzz/mutate/dictionary.h"
#include "layout/layout.h"

/* An input being changed, and what the operators draw on. */
struct mutation {
    uint8_t *data; /* has room for `max_size` bytes */
    size_t size;
    size_t min_size, max_size; /* 1 <= min_size <= max_size */
    struct rng *rng;
    const struct dictionary *dictionary;
    struct bytes donor;          /* another queue entry; may be empty */
    bool is_text;                /* shifts the odds towards numbers, words and lines */
    bool large_blocks;           /* early on, small changes to short inputs find more */
    struct input_layout *layout; /* follows the bytes as they move; may be NULL */
    struct input_layout donor_layout;
    enum mend_scope scope; /* whole records are changed only if their lengths will be mended */
};

struct havoc_operator {
    const char *name;
    /* Returns false, with nothing changed, if the input does not allow it. */
    bool (*apply)(struct mutation *mutation);
    uint8_t binary_weight, text_weight;
};

extern const struct havoc_operator havoc_operators[];
extern const size_t havoc_operator_count;

/* Starts from a copy of `input`, cut or padded to the size limits. */
void mutation_load(struct mutation *mutation, struct bytes input);

/* Turns the `removed` bytes at `at` into room for `added`, if the size limits allow. */
bool mutation_resize(struct mutation *mutation, size_t at, size_t removed, size_t added);

/* Removes, copies or resizes something that a length of the layout counts, if it can. */
bool mutate_record(struct mutation *mutation);

/* Applies a random stack of operators, and returns how many. */
unsigned mutate_havoc(struct mutation *mutation);

/* Replaces the input's tail with the donor's, from a point within the span where they differ. */
bool mutate_splice(struct mutation *mutation);

bool mutate_looks_like_text(struct bytes input);

#endif

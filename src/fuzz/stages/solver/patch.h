/* Changes to an input that may flip a comparison. */
#ifndef FUZZ_STAGES_SOLVER_PATCH_H
#define FUZZ_STAGES_SOLVER_PATCH_H

#include "base/file.h"
#include "base/map.h"
#include "layout/layout.h"
#include "trace/probe/probe.h"

/* Lower ranks are tried first. Each rival reading of the same operand adds to these. */
enum patch_rank {
    RANK_PROVEN = 0,    /* the operand changed as these bytes did */
    RANK_CLOSED = 12,   /* added if the queue has taken both sides */
    RANK_UNPROVEN = 16, /* the operand equals these bytes, which the path depends on */
    RANK_GUESS = 48,
};

enum patch_kind {
    PATCH_REPLACE, /* `removed` bytes at `at` with the data */
    PATCH_FINISH,  /* the same, and the input ends there */
    PATCH_RESIZE,  /* cuts or fills the input to `at` bytes */
};

struct patch {
    enum patch_kind kind;
    uint32_t at, removed;
    uint32_t site, group, rank;
    bool is_best;  /* the likeliest way to give its comparison the operand that it aims at */
    bool optional; /* a combination may be better off without it, as for a comparison of order */
    bool is_last;  /* for the last time that its site ran, which may have ended a loop */
    uint8_t size;
    uint8_t data[PROBE_MAX_BYTES + 1];
};

/* Zeroed before its first use. */
struct patches {
    ARRAY(struct patch) list;
    struct map known;
};

void patches_clear(struct patches *patches);
void patches_free(struct patches *patches);
/* Leaves out a patch that changes nothing in `input`, and merges one that is there already. */
void patches_add(struct patches *patches, struct bytes input, struct patch patch);
void patches_sort(struct patches *patches);
/* From the back of the input to its front, so that none moves the place of the next. */
void patches_order_for_applying(struct patch *patches, size_t count);

/*
 * Applies the patch to an input that has room for `max_size` bytes. Of these, the first `*used`
 * are the input proper, which the patch may lengthen, and the rest padding. Fails if it is too
 * long.
 */
bool patch_apply(const struct patch *patch, struct bytes *input, size_t *used, size_t max_size);
/* The same for several that do not clash, in the order for applying. The fields move with them. */
bool patches_apply(const struct patch *patches, size_t count, struct bytes *input, size_t *used,
                   size_t max_size, struct input_layout *layout);
/* Whether one would spoil the other. The pieces of an inlined memcmp may overlap, but agree. */
bool patches_clash(const struct patch *a, const struct patch *b);

#endif

/* --target: which entries come nearest to the user's place, and when it is their turn. */
#ifndef FUZZ_FOCUS_H
#define FUZZ_FOCUS_H

#include "base/array.h"
#include "fuzz/options.h"
#include "run/distances.h"

/* A zeroed one has no place, and never has a turn. */
struct focus {
    struct distances *distances;
    ARRAY(struct focus_entry {
        uint32_t distance; /* as it was when the entry came */
        uint32_t turns;
    })
    entries;
    uint32_t least;    /* of all distances */
    size_t n_arrivals; /* entries that reach the place */
    entry_id nearest;  /* the first with the least distance */
    int64_t lead_us;   /* the time that it has had beyond its share */
};

/* Runs inputs from `path` until one has loaded the place, before a campaign writes anything. */
int focus_check(const struct campaign_options *options, const char *path, struct error *err);

void focus_free(struct focus *focus);
/* Takes note of the next entry. Entry 0 starts the list anew. */
void focus_enrol(struct focus *focus, entry_id entry, const struct hits *hits);

/* ENTRY_NONE if it is the turn of the rest of the queue. */
entry_id focus_next(struct focus *focus, const struct entry *entries);
/* Tells how long a round took, and whether focus_next chose it. */
void focus_charge(struct focus *focus, bool was_chosen, uint64_t spent_us);

#endif

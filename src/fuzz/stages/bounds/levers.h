/* The numbers in an input that reach its sinks, as the probes of it and of its twin show them. */
#ifndef FUZZ_STAGES_BOUNDS_LEVERS_H
#define FUZZ_STAGES_BOUNDS_LEVERS_H

#include "fuzz/stages/solver/match.h"
#include "fuzz/stages/solver/site.h"

struct lever {
    struct number_source source;
    double score, best_score; /* from all its sinks, and from the one that counts most */
    uint32_t sink;            /* that one, as an index of the sites */
    uint64_t factor;          /* the greatest that it was multiplied by, or 0 */
    bool counts_bytes;        /* it may: it is a size, or the bound of a loop */
};

typedef ARRAY(struct lever) lever_list;

/* Appends them, the likeliest to matter first. The second log is the twin's, and may be empty. */
void levers_find(const struct input_view *view, const site_list *sinks,
                 const struct probe_log logs[2], lever_list *out);

/* A patch that gives the lever a value. Digits keep their width if they have leading zeroes. */
struct patch lever_patch(const struct lever *lever, const uint8_t *input, uint64_t value);

#endif

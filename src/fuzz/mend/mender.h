/*
 * Mends inputs and runs them, and keeps what has been learnt of the program's checks. A campaign
 * and tmin each supply their own way to run it.
 */
#ifndef FUZZ_MEND_MENDER_H
#define FUZZ_MEND_MENDER_H

#include "base/map.h"
#include "decoder/space.h"
#include "fuzz/stages/solver/frontier.h"
#include "store/layouts.h"

struct mender_check {
    struct stored_check stored;
    edge_id rejects; /* the way that bad inputs go; EDGE_NONE until it is met after a resume */
    bool has_site;
    struct compare_site site; /* where it compares the stored value with the computed one */
};

/* The owner sets the first group, and zeroes the rest. */
struct mender {
    /* The counts stay valid until the next run. NULL if there are none to go by. */
    const struct hits *(*run)(void *context, struct bytes input, const struct input_layout *layout);
    /* Returns whether there is anything in `log`. */
    bool (*probe)(void *context, const site_list *sites, struct site_limits limits,
                  struct bytes input, struct probe_log *log);
    bool (*goes_on)(void *context);
    void *context;
    struct edge_table *table;
    struct frontier *frontier;
    size_t max_size;

    ARRAY(struct mender_check) checks;
    struct map site_visits, site_failures, site_algorithms;
    struct probe_log log;
    struct hits studied; /* the edges of all inputs whose checksums were looked for */
    uint64_t n_reads;    /* of opaque checksums */
};

void mender_free(struct mender *mender);

/* NULL if there is none. Valid until a check is added. */
struct mender_check *mender_find_check(const struct mender *mender, uint32_t key);
/* Finds or adds the check that sends inputs this way. */
struct mender_check *mender_add_check(struct mender *mender, edge_id rejects);

/*
 * Mends the input in place, and runs it. With `reads`, an input that an opaque checksum turns away
 * is given the value that the program has computed, and runs again. Returns the last run's counts.
 */
const struct hits *mender_run(struct mender *mender, struct bytes input,
                              struct input_layout *layout, enum mend_scope scope, bool reads);

/* If the reading compares what the field holds with another value, stores that, and says so. */
bool mender_take_computed(const struct layout_field *field, const struct probe_reading *reading,
                          uint8_t *data);

#endif

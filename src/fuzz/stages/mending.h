/* A campaign's knowledge of fields: the layout of each entry, and runs that are mended by one. */
#ifndef FUZZ_STAGES_MENDING_H
#define FUZZ_STAGES_MENDING_H

#include "fuzz/mend/mender.h"
#include "fuzz/stages/stage.h"

/* An input to try, and how. */
struct mended_input {
    struct bytes input;          /* is changed in place */
    struct input_layout *layout; /* of `input`; an entry that it becomes inherits this */
    enum mend_scope scope;
    bool is_random; /* one of many, so opaque checksums are read only while there is time */
};

struct mending {
    struct mender mender;
    struct round *round;
    char *path; /* of the instance */
    ARRAY(struct entry_layout {
        struct input_layout layout;
        bool is_loaded;
        bool is_studied; /* for checksums, since this start */
    })
    entries;
    ARRAY(entry_id) rejected; /* finds of a study that fail a checksum, for the solver to take */
    struct budget reads;
    uint64_t start_us, next_save_us;
    struct study_account {
        uint64_t spent_us, n_seeds;
    } of_checksums, of_lengths;
    uint64_t n_random;
    struct hits path_hits;

    /* Of the try or the study that is under way. */
    struct mending_call {
        const struct origin *origin;
        struct evaluation *result;
        struct error *err;
        bool failed, wants_path;
        uint64_t deadline_us; /* which the time in `result->extra_us` puts off */
    } call;
};

struct mending *mending_open(struct round *round);
void mending_close(struct mending *mending);

bool mending_is_on(const struct campaign_options *options);

/*
 * The result is borrowed, until that entry is given another. It is empty if nothing is known. The
 * call may read the queue.
 */
struct input_layout mending_layout(struct mending *mending, entry_id index);
/* Gives an entry those fields of `layout` that are right in it. */
int mending_set_layout(struct mending *mending, entry_id index, const struct input_layout *layout,
                       struct bytes input, struct error *err);

/* Mends the input, and does as stage_try. */
int mending_try(struct mending *mending, struct mended_input mended, const struct origin *origin,
                struct evaluation *out, struct error *err);

/* Writes the `checks` file, if there are any. */
int mending_save_checks(struct mending *mending, struct error *err);

#endif

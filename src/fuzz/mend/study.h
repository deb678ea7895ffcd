/* Experiments on one input that find its fields. Each changes a copy, and sees what the program
 * does. */
#ifndef FUZZ_MEND_STUDY_H
#define FUZZ_MEND_STUDY_H

#include "fuzz/mend/mender.h"

struct study {
    struct mender *mender;
    struct bytes input;
    struct input_layout *layout; /* gains what is found */
    bool thorough;    /* also guess, and ignore what other inputs have shown to be futile */
    struct hits path; /* of the input as it is */

    uint64_t n_runs;
    struct bytes copy;
    struct input_layout copy_layout;
};

/* Runs the input. If that gives no path it returns false; study_end is due either way. */
bool study_begin(struct study *study, struct mender *mender, struct bytes input,
                 struct input_layout *layout, bool thorough);
void study_end(struct study *study);

/* Checksums come first, since no other experiment gets past them. */
void study_checksums(struct study *study);
void study_lengths(struct study *study);

/* For the experiments themselves. */

#define STUDY_MAX_GROWTH 16

static inline bool study_goes_on(const struct study *study)
{
    return study->mender->goes_on(study->mender->context);
}

/* Records that one branch checks are written alike, so this finds lengths without a run. */
void study_like_records(struct study *study);

/* Makes the copy and its layout those of the input again. */
void study_reset(struct study *study);
/* Mends the copy by its layout, and runs it. */
const struct hits *study_run(struct study *study);

/* Whether the input may have binary fields. */
bool study_may_be_binary(const struct study *study);

/* Bytes that the program may be comparing with a value that it has computed. */
struct study_suspect {
    struct layout_field field;
    const struct compare_site *site; /* NULL for a guess */
};

/* Adds the suspect to the layout if it is a checksum, and says so. */
bool study_suspect(struct study *study, const struct study_suspect *suspect);

#endif

/* The files in crashes/ and hangs/. */
#ifndef FUZZ_FINDINGS_FINDINGS_H
#define FUZZ_FINDINGS_FINDINGS_H

#include "fuzz/metered_runner.h"
#include "store/journal.h"
#include "triage/analyzer.h"

/* The owner sets the first two, and zeroes the rest. */
struct findings {
    struct metered_runner *runner;
    struct analyzer *analyzer;
    uint32_t next_id[SAVED_KIND_COUNT];
    struct map contents;    /* hashes of the saved files */
    size_t n_confirmed_now; /* crashes saved since the start or the resume */
};

void findings_free(struct findings *findings);

bool findings_have(const struct findings *findings, struct bytes input);

/* These save an input under the next id. `name` is relative to the folder; the caller frees it. */
int findings_save_crash(struct findings *findings, struct input_meta meta, struct bytes input,
                        char **name, struct error *err);
int findings_save_hang(struct findings *findings, struct input_meta meta, struct bytes input,
                       struct error *err);

/* Counts a file that was saved before, and reads it. `input` is left empty if that fails. */
void findings_adopt(struct findings *findings, enum saved_kind kind, const struct saved_file *file,
                    struct bytes *input);

#endif

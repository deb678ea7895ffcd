/* The files in crashes/ and hangs/. */
#ifndef FUZZ_FINDINGS_H
#define FUZZ_FINDINGS_H

#include "fuzz/executor.h"
#include "fuzz/journal.h"

/* The owner sets `executor`, and zeroes the rest. */
struct findings {
    struct executor *executor;
    uint32_t next_id[SHELF_COUNT];
    struct map contents;    /* hashes of the saved files */
    size_t n_confirmed_now; /* crashes saved since the start or the resume */
};

void findings_free(struct findings *findings);

bool findings_have(const struct findings *findings, struct bytes input);

/* Saves an input under the next id. `setting` shows a crash that `dossier` says is the guard's. */
int findings_save(struct findings *findings, enum shelf shelf, struct dossier dossier,
                  struct bytes input, struct guard_setting setting, struct error *err);

/* Counts a file that was saved before, and reads it. `input` is left empty if that fails. */
void findings_adopt(struct findings *findings, enum shelf shelf, const struct saved_file *file,
                    struct bytes *input);

#endif

/*
 * Which crashes are saved. A bug is a kind and a place, as triage has them. Its first crash is
 * always saved, whatever its edges, and then a few more that differ in their paths or their
 * callers.
 */
#ifndef FUZZ_CRASHES_H
#define FUZZ_CRASHES_H

#include "fuzz/findings.h"
#include "fuzz/path_set.h"
#include "fuzz/signatures.h"
#include "triage/groups.h"

/* The owner sets `findings`, and zeroes the rest. */
struct crashes {
    struct findings *findings;
    struct signatures signatures;
    struct groups groups;
    ARRAY(struct known_bug {
        unsigned n_files;
        struct path_set paths; /* of those files */
        struct map stacks;
    })
    bugs; /* by group */
    struct path_set
        examined[2];      /* the paths of plain crashes, and the plain paths of the guard's */
    uint64_t optional_us; /* spent on examining crashes whose signature was known */
};

void crashes_free(struct crashes *crashes);

/* Takes the executor's last run, of `input`. `dossier` gives its origin and time. */
int crashes_take(struct crashes *crashes, struct bytes input, struct run *run,
                 struct dossier dossier, struct error *err);
/* Takes an input that crashed under the heap guard. */
int crashes_take_guarded(struct crashes *crashes, struct bytes input,
                         const struct guard_verdict *verdict, struct dossier dossier,
                         struct error *err);

/*
 * Runs a file that was saved before, so that its bug is counted and known. `earlier` runs it if it
 * was found under another target than today's, and is otherwise NULL.
 */
int crashes_recall(struct crashes *crashes, const struct saved_file *file, struct native *earlier,
                   struct error *err);

#endif

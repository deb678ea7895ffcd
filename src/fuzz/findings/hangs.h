/*
 * Runs that we had to stop. One that times out on a new path is run again with more time: it may be
 * a hang, or only slow. That has a share of the time, so the input may have to wait, in the folder.
 */
#ifndef FUZZ_FINDINGS_HANGS_H
#define FUZZ_FINDINGS_HANGS_H

#include "fuzz/findings/findings.h"
#include "fuzz/findings/path_set.h"

/* The owner sets `findings`, and zeroes the rest. */
struct hangs {
    struct findings *findings;
    /* One that turned out not to hang must not hide a later, real one on the same path. */
    struct path_set confirmed, doubtful, out_of_memory;
    uint64_t n_repeats; /* on doubtful paths, since the last new one */
    struct budget long_runs;
    struct hits first_hits;
    ARRAY(struct waiting {
        struct input_meta meta; /* its id names the file */
        bool is_promising;
    })
    waiting;
    uint32_t next_waiting_id;
};

void hangs_free(struct hangs *hangs);

/*
 * Takes the runner's last run, of `input`, which `is_promising` if it has an edge that the queue
 * lacks. If a longer run is made at once and ends, that replaces `run`.
 */
int hangs_take(struct hangs *hangs, struct bytes input, struct run *run, struct input_meta meta,
               bool is_promising, struct error *err);

/*
 * Gives the longer run to an input that waits, if there is one and there is time. Otherwise `input`
 * is left empty. The caller frees it, and judges the run unless that has timed out again.
 */
int hangs_run_waiting(struct hangs *hangs, struct bytes *input, struct run *run,
                      struct origin *origin, struct error *err);

/* Runs a file that was saved before, so that its like is not saved again. */
int hangs_recall(struct hangs *hangs, const struct saved_file *file, struct error *err);
/* Takes up the inputs that were waiting when the campaign stopped. */
int hangs_recall_waiting(struct hangs *hangs, struct error *err);

#endif

/* Fills the queue at the start: from seeds (seeds.c), or from the folder's files (resume.c). */
#ifndef FUZZ_INTAKE_H
#define FUZZ_INTAKE_H

#include "fuzz/evaluator.h"

/* The measured run times of the inputs taken in, from which the timeout is worked out. */
struct timing {
    uint64_t count, total_us, longest_us;
};

static inline void timing_add(struct timing *timing, uint64_t run_us)
{
    *timing = (struct timing){timing->count + 1, timing->total_us + run_us,
                              MAX(timing->longest_us, run_us)};
}

/* Fails if `path` has no file that could be a seed. It runs nothing. */
int seeds_check(const char *path, const char *out_path, bool cuts, struct error *err);
/* Adds each seed that the queue lacks. Fails, saying why, if the queue is left without any. */
int seeds_load(struct evaluator *evaluator, const char *path, struct timing *timing,
               struct error *err);

/* Reads the old manifest, journal and statistics. `changed` tells if the target is another. */
int resume_read(struct findings *findings, bool *changed, struct error *err);
/* Runs every saved input again: edge ids, and so records and paths, are never stored. */
int resume_replay(struct evaluator *evaluator, struct timing *timing, struct error *err);

#endif

/* The one path from an input to its verdict: a queue entry, a crash, a hang or nothing. */
#ifndef FUZZ_EVALUATOR_H
#define FUZZ_EVALUATOR_H

#include "fuzz/findings/hangs.h"
#include "fuzz/findings/heap_checks.h"
#include "fuzz/progress.h"

/* The owner sets the pointers, and frees `first_hits`. */
struct evaluator {
    struct metered_runner *runner;
    struct corpus *corpus;
    struct crashes *crashes;
    struct hangs *hangs;
    struct heap_checks *checks;
    struct progress *progress;
    struct hits first_hits; /* of the input being calibrated */
};

struct evaluation {
    struct hits *path; /* the caller's: unless NULL, it gets a copy of a sound run's counts */
    bool is_sound, timed_out;
    entry_id entry; /* that the input has become, or ENTRY_NONE */
    bool is_new_crash;
    uint64_t run_us;   /* as metered_cost_us has it, and only with a path */
    uint64_t extra_us; /* with `path`: the time for all that followed the run itself */
};

/* Runs the input and judges it, does the side work that is due, and keeps the clocks and files up
 * to date. */
int evaluate(struct evaluator *evaluator, struct bytes input, const struct origin *origin,
             struct evaluation *out, struct error *err);

/* The parts of that, for the seeds and a resumed queue, which are kept whatever they show. */

/* Judges the last run, which was of `input`. It may run the input again. */
int evaluator_judge(struct evaluator *evaluator, struct bytes input, struct run *run,
                    const struct origin *origin, struct error *err);

/* What repeating an input has shown. */
struct calibration {
    uint32_t run_us;   /* by which it is scheduled */
    uint64_t least_us; /* as measured */
    unsigned n_repeats, n_sound;
    unsigned n_with_new_edge; /* repeats that shared an edge which the queue lacks */
    unsigned n_novel;         /* repeats with an edge or a bucket that it lacks */
    bool sets_record;         /* in every sound repeat */
    bool variable, seen_by_libipt;
};

/* Copies a sound run's hits to `first_hits`, repeats the input, and marks the edges that vary. */
int evaluator_calibrate(struct evaluator *evaluator, struct bytes input, const struct run *run,
                        const struct origin *origin, struct calibration *out, struct error *err);
/* Saves the input that was just calibrated as a queue entry. */
int evaluator_admit(struct evaluator *evaluator, struct bytes input, struct input_meta meta,
                    const struct calibration *calibration, struct error *err);

#endif

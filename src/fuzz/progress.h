/* A campaign's clocks and limits, and the reports and files that follow them. */
#ifndef FUZZ_PROGRESS_H
#define FUZZ_PROGRESS_H

#include "fuzz/corpus.h"
#include "fuzz/findings/findings.h"

#define SPEED_SAMPLES 240

/* The owner sets the first group, and zeroes the rest. */
struct progress {
    const struct metered_runner *runner;
    struct corpus *corpus;
    const struct findings *findings;
    const struct risky_list *risky;

    enum campaign_end end;
    uint64_t now_us; /* as of the last step */
    uint64_t last_tick_us, next_stats_us, next_plot_us;
    uint64_t first_exec;  /* from which -E counts */
    bool fuzzing;         /* the seeds or the old queue are in */
    enum culling culling; /* the branch that chose the present round */
    struct {
        uint64_t time_us, execs;
    } samples[SPEED_SAMPLES];
    size_t n_samples;
    size_t n_modules_noted;
    bool warned_of_no_finds, warned_of_damage, told_of_arrival;
    struct tracer_choice announced;
};

/* Starts the clock, from the figures that the statistics and the journal hold. */
void progress_start(struct progress *progress);
/* The queue is loaded: from now on limits apply and statistics are written. */
int progress_begin_fuzzing(struct progress *progress, struct error *err);
/* Between runs. It sets `end` when that has come, and mostly costs one clock reading. */
int progress_step(struct progress *progress, struct error *err);
/* The final report and files. */
int progress_finish(struct progress *progress, struct error *err);

#endif

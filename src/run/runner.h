/* An input in, edge counts out: a tracer joined to the decoder. */
#ifndef RUN_RUNNER_H
#define RUN_RUNNER_H

#include "run/decoders.h"
#include "trace/tracer.h"

struct run {
    struct ending ending;
    enum trace_quality quality;
    const struct hits *hits; /* the runner's, until its next run */
    size_t trace_size;
    bool restored; /* the process had run other inputs before */
    bool seen_by_libipt;
};

/* With gaps, `hits` says that the counts are lower bounds. */
static inline bool run_has_usable_trace(const struct run *run)
{
    return run->quality <= TRACE_GAPPED;
}

/* Whether a run may count as coverage. */
static inline bool run_is_sound(const struct run *run)
{
    return run->ending.outcome == OUTCOME_EXITED && run_has_usable_trace(run);
}

struct runner;

/* `risky` must outlive the runner. NULL stands for the built-in list. */
int runner_open(const struct tracer_options *options, const struct risky_list *risky,
                struct runner **out, struct error *err);
void runner_close(struct runner *runner);

const struct tracer_choice *runner_choice(const struct runner *runner);
/* Grows as runs show new edges. */
struct edge_table *runner_edges(const struct runner *runner);

/*
 * A run with gaps is repeated, twice at most, and each edge gets its highest count. That is wasted
 * on a caller who only looks for new coverage, and who can say so here.
 */
void runner_accept_gaps(struct runner *runner, bool accepts);
/* From now on, packets that have come before are not decoded again. Not for timing one input. */
void runner_remember_traces(struct runner *runner);
/* From now on, no fresh run takes the place of a restored one unless that is asked for. */
void runner_trust_snapshots(struct runner *runner);

/* Runs the target and decodes its trace with the fast engine. */
int runner_run(struct runner *runner, struct bytes input, unsigned timeout_ms, struct run *out,
               struct error *err);

/*
 * If the last run, which was of this input, took place in a restored process, repeats it in a fresh
 * one, whose result then stands in `run`, unless that would drop a crash. Runs are checked so at
 * intervals anyway.
 */
int runner_rerun_fresh(struct runner *runner, struct bytes input, unsigned timeout_ms,
                       struct run *run, struct error *err);

/*
 * Decodes the last run again with libipt, whose answer then stands in `run`. Returns whether the
 * engines agreed. Of a trace longer than MAX_LIBIPT_SIZE, libipt reads only so much; if they
 * disagree on that, the trace counts as desynced.
 */
bool runner_decode_with_libipt(struct runner *runner, struct run *run);

/* As decoder_last_branches, for one of the last run's streams: its threads and processes. */
size_t runner_stream_count(const struct runner *runner);
size_t runner_last_branches(struct runner *runner, size_t stream, struct transfer *out,
                            size_t most);

/* Writes the last run's packets into `folder`, with the command that decodes them. */
int runner_save_trace(const struct runner *runner, const char *folder, struct error *err);

/* Why the last run's trace is not complete, as static text; NULL if it is. */
const char *runner_why_damaged(const struct runner *runner);

/* Fails, listing what was loaded, if a --module name has matched nothing in any run so far. */
int runner_check_modules(const struct runner *runner, struct error *err);

/* Sets the cause and the remedy for a last run that showed no edges. Returns -1. */
int runner_explain_no_edges(const struct runner *runner, struct error *err);

#endif

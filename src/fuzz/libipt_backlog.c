#include "fuzz/libipt_backlog.h"

/* `run` is left unsound if the entry cannot be read. Its turn to be fuzzed will report that. */
static int decode_entry(struct metered_runner *runner, struct corpus *corpus, entry_id index,
                        struct run *run, struct error *err)
{
    struct entry *entry = corpus_entry(corpus, index);
    struct error unreadable;
    struct bytes input;

    *run = (struct run){.quality = TRACE_TRUNCATED};
    entry->seen_by_libipt = true;
    if (entry->retired || queue_read(&corpus->queue, index, &input, &unreadable))
        return 0;
    input = mutators_for_target(runner->mutators, input);
    if (metered_run(runner, input, runner->patience_ms, run, err))
        return -1;
    if (run_is_sound(run))
        metered_decode_with_libipt(runner, input, run);
    return 0;
}

/* What the fast engine has said of the queue is mixed into all coverage and records. */
static int measure_queue_again(struct metered_runner *runner, struct corpus *corpus,
                               struct progress *progress, struct error *err)
{
    struct schedule_position position = schedule_position(corpus->schedule);
    struct run run;

    corpus_forget(corpus);
    for (entry_id index = 0; index < corpus->queue.entries.count && !progress->end; index++) {
        if (decode_entry(runner, corpus, index, &run, err))
            return -1;
        corpus_enrol(corpus, index, run_is_sound(&run) ? run.hits : NULL);
        if (progress_step(progress, err))
            return -1;
    }
    schedule_seek(corpus->schedule, position);
    return 0;
}

int libipt_backlog_work(struct metered_runner *runner, struct corpus *corpus,
                        struct progress *progress, struct error *err)
{
    const uint64_t *n_mismatches = &runner->output->stats.decoder_mismatches,
                   n_before = *n_mismatches;
    struct run run;

    while (corpus->first_unseen < corpus->queue.entries.count && !progress->end &&
           metered_libipt_has_time(runner, false)) {
        entry_id index = corpus->first_unseen++;
        if (corpus_entry(corpus, index)->seen_by_libipt)
            continue;
        if (decode_entry(runner, corpus, index, &run, err) || progress_step(progress, err))
            return -1;
        if (*n_mismatches > n_before)
            return measure_queue_again(runner, corpus, progress, err);
    }
    return 0;
}

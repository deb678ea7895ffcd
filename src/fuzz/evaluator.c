#include "fuzz/evaluator.h"

#include <time.h>

#define REPEATS 3
#define REPEATS_IF_VARIABLE 7

int evaluator_calibrate(struct evaluator *evaluator, struct bytes input, const struct run *run,
                        const struct origin *origin, struct calibration *out, struct error *err)
{
    struct metered_runner *runner = evaluator->runner;
    struct corpus *corpus = evaluator->corpus;
    struct coverage *coverage = &corpus->coverage;
    const struct hits *first = &evaluator->first_hits;

    hits_copy(&evaluator->first_hits, run->hits);
    *out = (struct calibration){.run_us = metered_cost_us(runner, run),
                                .least_us = run->ending.time_us,
                                .seen_by_libipt = run->seen_by_libipt,
                                .sets_record = corpus_sets_record(corpus, first)};
    while (out->n_repeats < (out->variable ? REPEATS_IF_VARIABLE : REPEATS)) {
        struct run again;
        if (metered_run(runner, input, runner->patience_ms, &again, err))
            return -1;
        out->n_repeats++;
        if (again.ending.outcome == OUTCOME_CRASHED &&
            crashes_take(evaluator->crashes, input, &again,
                         output_meta(evaluator->runner->output, origin), err))
            return -1;
        if (!run_is_sound(&again))
            continue;
        out->n_sound++;
        /* Noise only ever adds time. */
        out->run_us = MIN(out->run_us, metered_cost_us(runner, &again));
        out->least_us = MIN(out->least_us, again.ending.time_us);
        out->n_with_new_edge += coverage_share_new_edge(coverage, first, again.hits);
        out->sets_record &= corpus_sets_record(corpus, again.hits);
        out->variable |= coverage_mark_unstable(coverage, first, again.hits);
        out->n_novel += coverage_stable_novelty(coverage, again.hits) != NOVELTY_NONE;
        hits_fill_gaps(&evaluator->first_hits, again.hits);
    }
    return 0;
}

int evaluator_admit(struct evaluator *evaluator, struct bytes input, struct input_meta meta,
                    const struct calibration *calibration, struct error *err)
{
    struct corpus *corpus = evaluator->corpus;
    entry_id index = (entry_id)corpus->queue.entries.count;

    meta.run_us = calibration->run_us;
    meta.variable = calibration->variable;
    if (queue_save(&corpus->queue, meta, input, err))
        return -1;
    corpus_entry(corpus, index)->handicap = (uint32_t)schedule_position(corpus->schedule).cycles;
    corpus_entry(corpus, index)->wall_us = (uint32_t)MIN(calibration->least_us, UINT32_MAX);
    corpus_note_libipt(corpus, index, calibration->seen_by_libipt);
    corpus_enrol(corpus, index, &evaluator->first_hits);
    return crashes_settle(evaluator->crashes, &meta.origin, err);
}

static bool looks_new(struct evaluator *evaluator, const struct run *run)
{
    struct corpus *corpus = evaluator->corpus;

    return run_is_sound(run) && (coverage_novelty(&corpus->coverage, run->hits) != NOVELTY_NONE ||
                                 corpus_sets_record(corpus, run->hits));
}

/* Admits an input only for what it shows again when repeated, so chance cannot fill the queue. */
static int consider(struct evaluator *evaluator, struct bytes input, const struct run *run,
                    const struct origin *origin, struct error *err)
{
    struct corpus *corpus = evaluator->corpus;
    struct output *output = evaluator->runner->output;
    struct input_meta meta = output_meta(output, origin);
    struct calibration calibration;

    if (evaluator_calibrate(evaluator, input, run, origin, &calibration, err))
        return -1;
    if (calibration.n_sound == 0)
        return 0;
    enum novelty novelty = coverage_stable_novelty(&corpus->coverage, &evaluator->first_hits);
    /* Among runs with gaps no edge is found to be unstable, so each of them must be new. */
    if (evaluator->first_hits.has_gaps && calibration.n_novel < calibration.n_sound)
        novelty = NOVELTY_NONE;
    if (2 * calibration.n_with_new_edge >= calibration.n_repeats)
        novelty = NOVELTY_EDGE;
    if (novelty == NOVELTY_NONE && !calibration.sets_record) {
        coverage_false_alarm(&corpus->coverage, &evaluator->first_hits);
        return 0;
    }
    meta.new_edge = novelty == NOVELTY_EDGE;
    meta.new_record = novelty == NOVELTY_NONE;
    if (evaluator_admit(evaluator, input, meta, &calibration, err))
        return -1;
    *(origin->source ? &output->stats.corpus_imported : &output->stats.corpus_found) += 1;
    output->stats.last_find = (uint64_t)time(NULL);
    return 0;
}

static bool has_new_edge(struct evaluator *evaluator, const struct run *run)
{
    return coverage_novelty(&evaluator->corpus->coverage, run->hits) == NOVELTY_EDGE;
}

/* Beyond the time limit, only an edge is worth an entry's cost. */
static bool is_too_slow(struct evaluator *evaluator, const struct run *run)
{
    struct metered_runner *runner = evaluator->runner;
    uint64_t time_ms = run->ending.time_us / 1000;

    return run->ending.outcome == OUTCOME_EXITED && time_ms > runner->timeout_ms &&
           (time_ms > runner->most_timeout_ms || !has_new_edge(evaluator, run));
}

static int judge_ended(struct evaluator *evaluator, struct bytes input, struct run *run,
                       const struct origin *origin, struct error *err)
{
    struct output *output = evaluator->runner->output;

    if (run->ending.outcome == OUTCOME_CRASHED)
        return crashes_take(evaluator->crashes, input, run, output_meta(output, origin), err);
    if (run_is_sound(run))
        power_count_run(&evaluator->corpus->power, run->hits);
    if (!looks_new(evaluator, run))
        return 0;
    if (metered_cross_check(evaluator->runner, input, run, err))
        return -1;
    if (run->ending.outcome == OUTCOME_CRASHED)
        return crashes_take(evaluator->crashes, input, run, output_meta(output, origin), err);
    return looks_new(evaluator, run) ? consider(evaluator, input, run, origin, err) : 0;
}

int evaluator_judge(struct evaluator *evaluator, struct bytes input, struct run *run,
                    const struct origin *origin, struct error *err)
{
    if (run->ending.outcome != OUTCOME_TIMED_OUT)
        return judge_ended(evaluator, input, run, origin, err);
    if (hangs_take(evaluator->hangs, input, run, output_meta(evaluator->runner->output, origin),
                   has_new_edge(evaluator, run), err))
        return -1;
    return is_too_slow(evaluator, run) ? 0 : judge_ended(evaluator, input, run, origin, err);
}

static int judge_waiting(struct evaluator *evaluator, struct error *err)
{
    struct origin origin;
    struct bytes input;
    struct run run;
    int result = hangs_run_waiting(evaluator->hangs, &input, &run, &origin, err);

    if (result == 0 && input.data && !is_too_slow(evaluator, &run))
        result = judge_ended(evaluator, input, &run, &origin, err);
    free(input.data);
    return result;
}

int evaluate(struct evaluator *evaluator, struct bytes input, const struct origin *origin,
             struct evaluation *out, struct error *err)
{
    struct metered_runner *runner = evaluator->runner;
    entry_id next = (entry_id)evaluator->corpus->queue.entries.count;
    uint64_t n_crashes = runner->output->stats.saved_crashes;
    struct run run;

    bool is_unusual = !out->path && heap_checks_vary(evaluator->checks);
    runner_accept_gaps(runner->inner, !out->path);
    int failed = metered_run(runner, input, runner->timeout_ms, &run, err);
    runner_accept_gaps(runner->inner, false);
    if (failed)
        return -1;
    /* A program's path may depend on where its blocks lie, so only a crash is taken from such a
     * run. */
    if (is_unusual && (run.ending.outcome == OUTCOME_TIMED_OUT || looks_new(evaluator, &run)) &&
        metered_run(runner, input, runner->timeout_ms, &run, err))
        return -1;
    uint64_t ran_us = out->path ? metered_now_us(runner) : 0;
    out->is_sound = run_is_sound(&run);
    out->timed_out = run.ending.outcome == OUTCOME_TIMED_OUT;
    out->run_us = out->path ? metered_cost_us(runner, &run) : 0;
    if (out->path && out->is_sound)
        hits_copy(out->path, run.hits);
    heap_checks_note(evaluator->checks, &run);
    if (evaluator_judge(evaluator, input, &run, origin, err))
        return -1;
    out->entry = evaluator->corpus->queue.entries.count > next ? next : ENTRY_NONE;
    if (crashes_settle(evaluator->crashes, origin, err))
        return -1;
    out->is_new_crash = runner->output->stats.saved_crashes > n_crashes;
    if (heap_checks_step(evaluator->checks, input, origin, err) || judge_waiting(evaluator, err))
        return -1;
    out->extra_us = out->path ? metered_now_us(runner) - ran_us : 0;
    return progress_step(evaluator->progress, err);
}

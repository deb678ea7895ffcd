#include "fuzz/stages/solver/tries.h"

#include <string.h>

#include "fuzz/stages/mending.h"

static void take_copy(struct tries *tries, struct bytes input, const struct input_layout *layout)
{
    if (!tries->copy.data)
        tries->copy.data = mem_resize(NULL, tries->round->options->max_size, 1);
    memcpy(tries->copy.data, input.data, input.size);
    tries->copy.size = input.size;
    layout_copy(&tries->layout, layout);
}

bool tries_run(struct tries *tries, struct bytes input, const struct input_layout *layout)
{
    struct round *round = tries->round;
    struct metered_runner *runner = round->evaluator->runner;
    struct evaluation result = {.path = &tries->hits};

    tries->sound = tries->found = false;
    if (!tries_go_on(tries) || input.size < round->options->min_size ||
        input.size > round->options->max_size)
        return false;
    tries->runs_left--;
    take_copy(tries, input, layout);
    struct mended_input mended = {tries->copy, &tries->layout, .scope = MEND_ALL};
    tries->failed = mending_try(round->mending, mended, tries->origin, &result, tries->err) != 0;
    if (tries->failed)
        return false;
    if (result.timed_out)
        tries->runs_left -= (int64_t)(runner->timeout_ms * 1000ULL /
                                      corpus_typical_run_us(round->evaluator->corpus));
    tries->found = result.entry != ENTRY_NONE || result.is_new_crash;
    runner->output->stats.solve_finds += tries->found;
    round->solver->excused_us += result.extra_us;
    if (result.entry != ENTRY_NONE)
        array_push(&round->solver->finds, (struct lead){result.entry, tries->near});
    return tries->sound = result.is_sound;
}

bool tries_took_path(const struct tries *tries, const struct hits *path)
{
    struct coverage *coverage = &tries->round->evaluator->corpus->coverage;

    return tries->sound && (hits_equal(path, &tries->hits) ||
                            ((coverage->n_unstable || path->has_gaps || tries->hits.has_gaps) &&
                             coverage_same_buckets(coverage, path, &tries->hits)));
}

bool tries_probe(struct tries *tries, const site_list *sites, struct site_limits limits,
                 struct bytes input, const struct input_layout *layout, struct probe_log *log)
{
    struct round *round = tries->round;

    log->readings.count = 0;
    if (!tries_go_on(tries))
        return false;
    /* Only a run can fill in an opaque checksum. */
    if (layout_count(layout, LAYOUT_OPAQUE)) {
        if (!tries_run(tries, input, layout))
            return false;
    } else {
        take_copy(tries, input, layout);
        layout_mend(&tries->layout, tries->copy, MEND_ALL);
    }
    uint64_t model_us = probing_run(&round->probing, sites, limits, tries->copy, log);
    round->evaluator->runner->output->stats.solve_probes++;
    tries->runs_left -=
        (int64_t)(model_us / corpus_typical_run_us(round->evaluator->corpus) / 4) + 1;
    tries->failed = progress_step(round->evaluator->progress, tries->err) != 0;
    return log->readings.count > 0;
}

void tries_free(struct tries *tries)
{
    hits_free(&tries->hits);
    layout_free(&tries->layout);
    free(tries->copy.data);
}

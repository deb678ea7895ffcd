#include "fuzz/stages/solver/tries.h"

#include <string.h>

#include "fuzz/stages/mending.h"

#define ATTEMPT_US 1000000
#define MIN_RUNS 64
#define MAX_RUNS 8192

bool account_has_time(const struct account *account, const struct round *round, uint64_t margin_us)
{
    struct budget budget = account->budget;

    budget.head_start -= margin_us;
    return budget_allows(&budget, metered_now_us(round->evaluator->runner) - account->start_us);
}

struct tries tries_begin(struct round *round, struct account *account, const struct origin *origin,
                         unsigned parts, struct error *err)
{
    uint64_t runs = MIN(ATTEMPT_US / corpus_typical_run_us(round->evaluator->corpus), MAX_RUNS);

    return (struct tries){round,
                          account,
                          origin,
                          err,
                          .runs_left = (int64_t)MAX(runs / parts, MIN_RUNS),
                          .start_us = metered_now_us(round->evaluator->runner)};
}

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

    tries->sound = tries->found = tries->timed_out = false;
    if (!tries_go_on(tries) || input.size < round->options->min_size ||
        input.size > round->options->max_size)
        return false;
    uint64_t execs = runner->output->stats.execs_done;
    tries->runs_left--;
    take_copy(tries, input, layout);
    struct mended_input mended = {tries->copy, &tries->layout, .scope = MEND_ALL};
    tries->failed = mending_try(round->mending, mended, tries->origin, &result, tries->err) != 0;
    if (tries->failed)
        return false;
    tries->account->figures->execs += runner->output->stats.execs_done - execs;
    tries->timed_out = result.timed_out;
    tries->run_us = result.run_us;
    if (result.timed_out)
        tries->runs_left -= (int64_t)(runner->timeout_ms * 1000ULL /
                                      corpus_typical_run_us(round->evaluator->corpus));
    tries->found = result.entry != ENTRY_NONE || result.is_new_crash;
    tries->account->figures->finds += tries->found;
    if (result.entry == ENTRY_NONE || (tries->on_find && tries->on_find(tries, result.entry)))
        tries->account->excused_us += result.extra_us;
    return tries->sound = result.is_sound;
}

bool tries_took_path(const struct tries *tries, const struct hits *path)
{
    struct coverage *coverage = &tries->round->evaluator->corpus->coverage;

    return tries->sound && (hits_equal(path, &tries->hits) ||
                            ((coverage->n_unstable || path->has_gaps || tries->hits.has_gaps) &&
                             coverage_same_buckets(coverage, path, &tries->hits)));
}

struct painting {
    struct tries *tries;
    const struct input_layout *layout;
    const struct hits *path;
};

static int keeps_path(void *context, struct bytes input)
{
    const struct painting *painting = context;

    tries_run(painting->tries, input, painting->layout);
    return tries_go_on(painting->tries) ? tries_took_path(painting->tries, painting->path) : -1;
}

void tries_colour(struct tries *tries, struct colouring colouring,
                  const struct input_layout *layout, const struct hits *path, uint8_t *twin)
{
    colouring.max_runs = (unsigned)MIN(colouring.max_runs, MAX(tries->runs_left / 3, 0));
    colouring.rng = tries->round->rng;
    colouring.keeps_path = keeps_path;
    colouring.context = &(struct painting){tries, layout, path};
    colour_input(&colouring, twin);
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
    tries->account->figures->probes++;
    tries->runs_left -=
        (int64_t)(model_us / corpus_typical_run_us(round->evaluator->corpus) / 4) + 1;
    tries->failed = progress_step(round->evaluator->progress, tries->err) != 0;
    return log->readings.count > 0;
}

int tries_end(struct tries *tries)
{
    struct account *account = tries->account;
    uint64_t earlier_ms = account->budget.spent / 1000;

    account->budget.spent +=
        metered_now_us(tries->round->evaluator->runner) - tries->start_us - account->excused_us;
    account->excused_us = 0;
    account->figures->ms += account->budget.spent / 1000 - earlier_ms;
    hits_free(&tries->hits);
    layout_free(&tries->layout);
    free(tries->copy.data);
    return tries->failed ? -1 : 0;
}

#include "fuzz/metered_runner.h"

#include <inttypes.h>

#include "base/clock.h"

#define MAX_KEPT_MISMATCHES 16
/* The room that the slowest seed has too. */
#define SLOW_ENTRY_FACTOR 2
/* libipt is charged by the byte. With the default share, it decodes 4 MB of new finds at once. */
#define LIBIPT_BYTES_PER_US 10
#define LIBIPT_HEAD_START_US 25600000
#define MAX_TIMEOUT_MS (24 * 3600 * 1000)
/* The stand-in for run time in a repeatable campaign: a typical start, and a typical pace. */
#define MODEL_START_US 100
#define MODEL_BRANCHES_PER_US 100

struct metered_runner metered_create(const struct campaign_options *options, struct output *output)
{
    return (struct metered_runner){
        .options = options,
        .output = output,
        .libipt = {options->libipt_share, .head_start = LIBIPT_HEAD_START_US}};
}

void metered_set_timeout(struct metered_runner *runner, uint64_t timeout_ms)
{
    const struct campaign_options *options = runner->options;

    if (options->timeout_ms && (!options->timeout_is_cap || timeout_ms > options->timeout_ms))
        timeout_ms = options->timeout_ms;
    runner->timeout_ms = runner->usual_timeout_ms = (unsigned)MIN(timeout_ms, MAX_TIMEOUT_MS);
    runner->patience_ms = MAX(runner->timeout_ms, options->hang_timeout_ms);
    runner->most_timeout_ms = options->timeout_ms ? options->timeout_ms : runner->patience_ms;
}

uint64_t metered_now_us(const struct metered_runner *runner)
{
    return runner->options->repeatable ? runner->spent_us + runner->charged_us
                                       : clock_now_us() - runner->output->start_us;
}

void metered_charge(struct metered_runner *runner, uint64_t estimate_us)
{
    runner->charged_us += estimate_us;
}

uint32_t metered_cost_us(const struct metered_runner *runner, const struct run *run)
{
    uint64_t run_us = run->ending.time_us;

    if (runner->options->repeatable) {
        uint64_t branches = 0;
        for (size_t i = 0; i < run->hits->n_touched; i++)
            branches += run->hits->count[run->hits->touched[i]];
        run_us = MODEL_START_US + branches / MODEL_BRANCHES_PER_US;
    }
    return (uint32_t)MIN(MAX(run_us, 1), UINT32_MAX);
}

static void count_damage(struct stats *stats, const struct run *run)
{
    /* A run that we cut off is expected to leave a cut trace. */
    if (run->quality == TRACE_COMPLETE || run->ending.outcome == OUTCOME_TIMED_OUT)
        return;
    stats->traces_damaged += !run_has_usable_trace(run);
    stats->traces_by_quality[run->quality]++;
}

int metered_run(struct metered_runner *runner, struct bytes input, unsigned timeout_ms,
                struct run *out, struct error *err)
{
    const struct edge_view *view = &runner->options->edge_view;

    if (runner->checked_run ? runner->checked_run(runner->checker, input, timeout_ms, out, err)
                            : runner_run(runner->inner, input, timeout_ms, out, err))
        return -1;
    if (view->apply)
        out->hits = view->apply(view->context, runner_edges(runner->inner), out->hits);
    runner->output->stats.execs_done++;
    runner->spent_us += out->ending.outcome == OUTCOME_TIMED_OUT ? timeout_ms * UINT64_C(1000)
                                                                 : metered_cost_us(runner, out);
    count_damage(&runner->output->stats, out);
    mutators_post_run(runner->mutators);
    return mutators_check(runner->mutators, err);
}

static void keep_mismatch(struct metered_runner *runner, struct bytes input, uint64_t number)
{
    char *name = mem_printf("mismatches/%06" PRIu64, number);
    char *path = folder_path(runner->output->folder, name),
         *input_name = mem_printf("%s/input", name);
    struct error err;

    if (file_make_dirs(path, &err) || runner_save_trace(runner->inner, path, &err) ||
        folder_write(runner->output->folder, input_name, input.data, input.size, &err))
        listener_say(runner->output->listener, SEVERITY_WARNING,
                     "the decoder's engines disagreed, and the trace is lost: %s", err.cause);
    else
        listener_say(runner->output->listener, SEVERITY_WARNING,
                     "the decoder's engines disagreed, and libipt's answer stands; please report "
                     "this, with %s",
                     path);
    free(input_name);
    free(path);
    free(name);
}

void metered_decode_with_libipt(struct metered_runner *runner, struct bytes input, struct run *run)
{
    bool was_usable = run_has_usable_trace(run);
    struct ending ending = run->ending;
    bool agreed = runner_decode_with_libipt(runner->inner, run);

    run->ending = ending;
    run->seen_by_libipt = true;
    runner->libipt.spent += MIN(run->trace_size, MAX_LIBIPT_SIZE) / LIBIPT_BYTES_PER_US;
    if (agreed)
        return;
    if (was_usable)
        count_damage(&runner->output->stats, run);
    if (runner->output->stats.decoder_mismatches < MAX_KEPT_MISMATCHES)
        keep_mismatch(runner, input, runner->output->stats.decoder_mismatches);
    runner->output->stats.decoder_mismatches++;
}

/* Once the engines have disagreed, nothing is taken on trust. */
bool metered_libipt_has_time(const struct metered_runner *runner, bool is_for_new_find)
{
    return runner->output->stats.decoder_mismatches ||
           (is_for_new_find ? budget_allows : budget_has_spare)(&runner->libipt,
                                                                metered_now_us(runner));
}

int metered_cross_check(struct metered_runner *runner, struct bytes input, struct run *run,
                        struct error *err)
{
    if (runner_rerun_fresh(runner->inner, input, runner->patience_ms, run, err))
        return -1;
    count_damage(&runner->output->stats, run);
    if (run_is_sound(run) && metered_libipt_has_time(runner, true))
        metered_decode_with_libipt(runner, input, run);
    return 0;
}

void metered_allow_for(struct metered_runner *runner, uint32_t entry_us)
{
    unsigned wanted_ms = MIN(entry_us / 1000 * SLOW_ENTRY_FACTOR, runner->most_timeout_ms);

    runner->timeout_ms = MAX(runner->usual_timeout_ms, wanted_ms);
}

#include "fuzz/executor.h"

#include <inttypes.h>

#include "fuzz/ptfuzz.h"

#define MAX_KEPT_MISMATCHES 16
/* The room that the slowest seed has too. */
#define SLOW_ENTRY_FACTOR 2
/* The first input and the first crashes; later ones are examined only if they are new. */
#define MAX_GUARD_LESSONS 64
/*
 * libipt takes about 30 times as long over a trace as the run that wrote it. So it gets one byte in
 * so many, and an advance for new finds. Bytes stand for time, which keeps a campaign repeatable.
 */
#define LIBIPT_SHARE 512
#define LIBIPT_ADVANCE (8U << 20)
/* The stand-in for run time in a repeatable campaign: a typical start, and a typical pace. */
#define MODEL_START_US 100
#define MODEL_BRANCHES_PER_US 100

uint32_t executor_run_us(const struct executor *executor, const struct run *run)
{
    uint64_t run_us = run->ending.time_us;

    if (executor->repeatable) {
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
    stats->traces_damaged++;
    stats->traces_by_quality[run->quality]++;
}

/* Lets the guard find out which blocks the program needs aligned, before that spoils a run. */
static int teach_guard(struct executor *executor, struct bytes input, bool *learned,
                       struct error *err)
{
    struct guard_verdict verdict;

    *learned = false;
    if (!executor->guards_all || executor->n_guard_lessons == MAX_GUARD_LESSONS)
        return 0;
    executor->n_guard_lessons++;
    if (guard_examine(executor->guard, input, GUARD_END, executor->patience_ms, &verdict, err))
        return -1;
    *learned = verdict.learned;
    return 0;
}

int executor_run(struct executor *executor, struct bytes input, unsigned timeout_ms,
                 struct run *out, struct error *err)
{
    bool learned = false;

    if (executor->n_guard_lessons == 0 && teach_guard(executor, input, &learned, err))
        return -1;
    do {
        learned = false;
        if (runner_run(executor->runner, input.data, input.size, timeout_ms, out, err) ||
            (out->ending.outcome == OUTCOME_CRASHED && teach_guard(executor, input, &learned, err)))
            return -1;
    } while (learned);
    if (executor->hashed)
        out->hits = ptfuzz_fold(executor->hashed, runner_edges(executor->runner), out->hits);
    executor->stats->execs_done++;
    executor->spent_us += out->ending.outcome == OUTCOME_TIMED_OUT ? timeout_ms * UINT64_C(1000)
                                                                   : executor_run_us(executor, out);
    if (out->ending.outcome == OUTCOME_EXITED)
        executor->traced_bytes += out->trace_size;
    count_damage(executor->stats, out);
    return 0;
}

static void keep_mismatch(struct executor *executor, struct bytes input, uint64_t number)
{
    char *name = mem_printf("mismatches/%06" PRIu64, number);
    char *path = folder_path(executor->folder, name), *input_name = mem_printf("%s/input", name);
    struct error err;

    if (file_make_dirs(path, &err) || runner_save_trace(executor->runner, path, &err) ||
        folder_write(executor->folder, input_name, input.data, input.size, &err))
        listener_say(executor->listener, SEVERITY_WARNING,
                     "the decoder's engines disagreed, and the trace is lost: %s", err.cause);
    else
        listener_say(executor->listener, SEVERITY_WARNING,
                     "the decoder's engines disagreed, and libipt's answer stands; please report "
                     "this, with %s",
                     path);
    free(input_name);
    free(path);
    free(name);
}

void executor_verify(struct executor *executor, struct bytes input, struct run *run)
{
    /* PTfuzz decodes once, so its stand-in is not charged for a second opinion. */
    if (executor->hashed)
        return;
    bool was_complete = run->quality == TRACE_COMPLETE;
    struct ending ending = run->ending;
    bool agreed = runner_verify(executor->runner, run);

    run->ending = ending;
    executor->verified_bytes += MIN(run->trace_size, MAX_VERIFIED_SIZE);
    if (agreed)
        return;
    if (was_complete)
        count_damage(executor->stats, run);
    if (executor->stats->decoder_mismatches < MAX_KEPT_MISMATCHES)
        keep_mismatch(executor, input, executor->stats->decoder_mismatches);
    executor->stats->decoder_mismatches++;
}

/* Once the engines have disagreed, nothing is taken on trust. */
static bool libipt_has_time(const struct executor *executor, uint64_t advance)
{
    return executor->stats->decoder_mismatches ||
           executor->verified_bytes < advance + executor->traced_bytes / LIBIPT_SHARE;
}

bool executor_can_catch_up(const struct executor *executor)
{
    return !executor->hashed && libipt_has_time(executor, 0);
}

bool executor_verify_if_time(struct executor *executor, struct bytes input, struct run *run)
{
    bool has_time = libipt_has_time(executor, LIBIPT_ADVANCE);

    if (has_time)
        executor_verify(executor, input, run);
    return has_time;
}

int executor_vouch(struct executor *executor, struct bytes input, struct run *run,
                   struct error *err)
{
    if (runner_confirm(executor->runner, input.data, input.size, executor->patience_ms, run, err))
        return -1;
    count_damage(executor->stats, run);
    executor->vouched_fully = run_is_sound(run) && executor_verify_if_time(executor, input, run);
    return 0;
}

void executor_allow_for(struct executor *executor, uint32_t entry_us)
{
    unsigned wanted_ms = MIN(entry_us / 1000 * SLOW_ENTRY_FACTOR, executor->most_timeout_ms);

    executor->timeout_ms = MAX(executor->usual_timeout_ms, wanted_ms);
}

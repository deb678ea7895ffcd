#include "doctor/speed.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "doctor/trial.h"
#include "run/edge_lines.h"
#include "target/program.h"

#define SHORT_ROUNDS 25
#define LONG_ROUNDS 1000
#define TIMING_US 400000
#define FEWEST_TIMED_RUNS 3
#define MOST_TIMED_RUNS 1000
/* Where the built-in program takes longer, as in an emulator, `readelf -a` would take minutes. */
#define SLOW_MACHINE_US 5000

struct workload {
    const char *name;
    char **argv;
    struct bytes input;
};

/* One of two tracers that run a workload by turns. */
struct contender {
    struct selftest_trial trial;
    uint64_t times_us[MOST_TIMED_RUNS], median_us; /* with decoding */
    uint64_t target_us, trace_bytes;               /* of all runs */
    size_t n_runs, n_gapped, n_damaged;
};

static int compare_times(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

    return (x > y) - (x < y);
}

static int time_run(struct contender *contender, const struct workload *workload, struct error *err)
{
    const struct run *run = &contender->trial.run;
    uint64_t before_us = clock_now_us();

    if (trial_run_input(&contender->trial, workload->name, workload->input, err))
        return -1;
    contender->times_us[contender->n_runs++] = clock_now_us() - before_us;
    contender->target_us += run->ending.time_us;
    contender->trace_bytes += run->trace_size;
    contender->n_gapped += run->quality == TRACE_GAPPED;
    contender->n_damaged += run->quality > TRACE_GAPPED;
    return 0;
}

/* Medians of runs that take turns, so that other work on the machine weighs on both alike. */
static int measure(struct contender pair[2], const enum tracer_kind kinds[2], enum exec_mode mode,
                   const struct workload *workload, struct error *err)
{
    for (size_t i = 0; i < 2; i++) {
        struct tracer_options options = {.target.argv = workload->argv,
                                         .kind = kinds[i],
                                         .exec_mode = mode,
                                         .for_campaign = true};
        if (trial_open_with(&pair[i].trial, &options, err))
            return -1;
        runner_accept_gaps(pair[i].trial.runner, true);
    }
    for (uint64_t start_us = clock_now_us();
         pair[0].n_runs < MOST_TIMED_RUNS &&
         (pair[0].n_runs < FEWEST_TIMED_RUNS || clock_now_us() - start_us < TIMING_US);)
        if (time_run(&pair[0], workload, err) || time_run(&pair[1], workload, err))
            return -1;
    for (size_t i = 0; i < 2; i++) {
        qsort(pair[i].times_us, pair[i].n_runs, sizeof(uint64_t), compare_times);
        pair[i].median_us = MAX(pair[i].times_us[pair[i].n_runs / 2], 1);
    }
    return 0;
}

static void close_pair(struct contender *pair)
{
    trial_close(&pair[0].trial);
    trial_close(&pair[1].trial);
    free(pair);
}

static void add_losses(struct diagnosis *diagnosis, const struct contender *pt, const char *name)
{
    diagnosis_add(diagnosis, pt->n_gapped || pt->n_damaged ? GRADE_NOTE : GRADE_OK, "pt, losses",
                  "%s writes %.1f MB/s; of %zu runs, %zu overflowed and %zu were damaged", name,
                  (double)pt->trace_bytes / (double)MAX(pt->target_us, 1), pt->n_runs, pt->n_gapped,
                  pt->n_damaged);
}

void speed_against_untraced(struct diagnosis *diagnosis, struct specimen *specimen,
                            enum tracer_kind kind)
{
    struct specimen_request requests[] = {{HABIT_LOOP, SHORT_ROUNDS}, {HABIT_LOOP, LONG_ROUNDS}};
    char topic[32];

    snprintf(topic, sizeof(topic), "%s, speed", tracer_kind_name(kind));
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        struct workload loop = {
            "loop", specimen->argv, {(uint8_t *)&requests[i], sizeof(requests[i])}};
        struct contender *pair = mem_alloc(2, sizeof(*pair));
        struct error err;

        if (measure(pair, (enum tracer_kind[]){kind, TRACER_NONE}, EXEC_FORK, &loop, &err)) {
            diagnosis_add_error(diagnosis, GRADE_FAILED, topic, &err);
        } else {
            diagnosis_add(diagnosis, GRADE_OK, topic,
                          "%" PRIu64 " us for a run with %zu KiB to decode; untraced, %" PRIu64
                          " us (ratio %.2f)",
                          pair[0].median_us, pair[0].trial.run.trace_size >> 10, pair[1].median_us,
                          (double)pair[1].median_us / (double)pair[0].median_us);
            if (kind == TRACER_PT && requests[i].rounds == LONG_ROUNDS)
                add_losses(diagnosis, &pair[0], "a tight loop");
        }
        close_pair(pair);
    }
}

static bool have_same_edges(const struct contender pair[2])
{
    char *lines[2];
    size_t n_lines = 0;

    for (size_t i = 0; i < 2; i++)
        lines[i] = edge_lines(runner_edges(pair[i].trial.runner), pair[i].trial.run.hits, &n_lines);
    bool same = trial_edges_fit(&pair[0].trial.run, lines[0], lines[1]);
    free(lines[0]);
    free(lines[1]);
    return same;
}

/* Returns the time of pt's run, or 0. */
static uint64_t race_soft(struct diagnosis *diagnosis, const struct workload *workload,
                          enum exec_mode mode)
{
    struct contender *pair = mem_alloc(2, sizeof(*pair));
    struct error err;

    if (measure(pair, (enum tracer_kind[]){TRACER_PT, TRACER_SOFT}, mode, workload, &err)) {
        diagnosis_add_error(diagnosis, GRADE_NOTE, "pt over soft", &err);
    } else {
        const struct tracer_choice *choice = runner_choice(pair[0].trial.runner);
        bool same = have_same_edges(pair), kept_mode = choice->exec_mode == mode;

        diagnosis_add(diagnosis, same && kept_mode ? GRADE_OK : GRADE_NOTE, "pt over soft",
                      "%s, %s: %.0f runs a second, %.2f times soft's, with %s edges%s%s",
                      workload->name, exec_mode_name(mode), 1e6 / (double)pair[0].median_us,
                      (double)pair[1].median_us / (double)pair[0].median_us,
                      same ? "the same" : "OTHER",
                      kept_mode ? "" : "; pt took forks: ", kept_mode ? "" : choice->why_fork);
        if (mode == EXEC_SNAPSHOT)
            add_losses(diagnosis, &pair[0], workload->name);
    }
    uint64_t pt_us = pair[0].median_us;
    close_pair(pair);
    return pt_us;
}

/* Returns the time of pt's run in a snapshot. */
static uint64_t race_in_each_mode(struct diagnosis *diagnosis, const struct workload *workload)
{
    uint64_t pt_us = race_soft(diagnosis, workload, EXEC_SNAPSHOT);

    race_soft(diagnosis, workload, EXEC_FORK);
    race_soft(diagnosis, workload, EXEC_SPAWN);
    return pt_us;
}

void speed_against_soft(struct diagnosis *diagnosis, struct specimen *specimen)
{
    struct specimen_request request = {HABIT_LOOP, SHORT_ROUNDS};
    struct workload loop = {"a short loop", specimen->argv, {(uint8_t *)&request, sizeof(request)}};
    bool is_slow = race_in_each_mode(diagnosis, &loop) > SLOW_MACHINE_US;
    char *argv[] = {NULL, is_slow ? "-h" : "-a", "@@", NULL};
    struct workload readelf = {is_slow ? "readelf -h" : "readelf -a", argv, {0}};
    struct error err;

    if (program_find("readelf", &argv[0], &err) ||
        file_read(specimen->argv[0], SIZE_MAX / 2, &readelf.input, &err)) {
        error_write_remedy(&err, "install binutils, to measure a stock program too");
        diagnosis_add_error(diagnosis, GRADE_NOTE, "pt over soft", &err);
    } else {
        race_in_each_mode(diagnosis, &readelf);
    }
    free(argv[0]);
    free(readelf.input.data);
}

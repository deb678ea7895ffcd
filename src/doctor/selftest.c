#include "doctor/selftest.h"

#include <sched.h>
#include <stdio.h>

#include "base/affinity.h"
#include "doctor/speed.h"
#include "doctor/trial.h"
#include "trace/pt/pt.h"

/* A round writes about 130 bytes. The loop is lengthened only while its runs are quick. */
#define FEWEST_ROUNDS 25
#define MOST_ROUNDS 250000
#define QUICK_RUN_US 50000

static const enum exec_mode exec_modes[] = {EXEC_SNAPSHOT, EXEC_FORK, EXEC_SPAWN};

/* Takes the evidence over. */
static void add_failure(struct diagnosis *diagnosis, const char *topic,
                        struct selftest_trial *trial, const struct error *err)
{
    diagnosis_add_error(diagnosis, GRADE_FAILED, topic, err)->evidence = trial->evidence;
    trial->evidence = NULL;
}

/* A snapshot shows its faults only in a later run. trial_close is due. */
static int try_pt_here(struct selftest_trial *trial, struct specimen *specimen, enum exec_mode mode,
                       struct error *err)
{
    if (trial_open(trial, specimen, TRACER_PT, mode, err))
        return -1;
    for (int run = 0; run < (mode == EXEC_SNAPSHOT ? 2 : 1); run++)
        if (trial_compare(trial, (struct specimen_request){HABIT_MIXED, 0}, err) != TRIAL_EQUAL)
            return -1;
    return 0;
}

int selftest_vet_pt(struct tracer_options *options, char *why_soft, size_t why_size,
                    struct error *err)
{
    struct pt_abilities pt;
    struct specimen specimen;
    struct selftest_trial trial = {0};

    why_soft[0] = '\0';
    /* Where PT does not open, tracer_open says why. */
    if ((options->kind != TRACER_AUTO && options->kind != TRACER_PT) || pt_probe(0, &pt, err))
        return 0;
    bool failed =
        specimen_open(&specimen, err) ||
        try_pt_here(&trial, &specimen,
                    options->exec_mode == EXEC_AUTO ? EXEC_SNAPSHOT : options->exec_mode, err);
    trial_close(&trial);
    specimen_close(&specimen);
    if (!failed)
        return 0;

    error_write_cause(err, 0, "Intel PT failed its self-test on CPU %d: %s", pt.cpu, err->cause);
    if (options->kind == TRACER_PT)
        return error_remedy(err,
                            "use %s--tracer soft, and please report this with the file from "
                            "`ptortoise doctor --selftest`",
                            trial.run.restored ? "--exec fork or " : "");
    options->kind = TRACER_SOFT;
    snprintf(why_soft, why_size, "%s", err->cause);
    return 0;
}

bool selftest_try(struct diagnosis *diagnosis, enum tracer_kind kind)
{
    const char *topic = kind == TRACER_PT ? "pt tracer" : "soft tracer";
    struct specimen specimen;
    struct selftest_trial trial = {0};
    struct error err;
    bool failed = specimen_open(&specimen, &err) ||
                  trial_open(&trial, &specimen, kind, EXEC_FORK, &err) ||
                  trial_run(&trial, (struct specimen_request){HABIT_MIXED, 0}, &err);

    if (failed)
        diagnosis_add_error(diagnosis, GRADE_NO, topic, &err);
    else
        diagnosis_add(diagnosis, GRADE_OK, topic, "it runs a built-in program");
    trial_close(&trial);
    specimen_close(&specimen);
    return !failed;
}

struct selftest_totals {
    size_t n_edges, longest_trace;
    struct error loss; /* what stopped the loop from growing, or nothing */
};

/* A long trace may be lost for want of memory or bandwidth; it must only never be wrong. */
static int compare_loops(struct selftest_trial *trial, struct selftest_totals *totals,
                         struct error *err)
{
    for (uint32_t rounds = FEWEST_ROUNDS; rounds <= MOST_ROUNDS; rounds *= 10) {
        enum trial_result result =
            trial_compare(trial, (struct specimen_request){HABIT_LOOP, rounds}, err);
        if (result == TRIAL_LOSSY && rounds > FEWEST_ROUNDS) {
            totals->loss = *err;
            break;
        }
        if (result != TRIAL_EQUAL)
            return -1;
        totals->longest_trace = trial->run.trace_size;
        if (trial->run.ending.time_us > QUICK_RUN_US)
            break;
    }
    return 0;
}

static int compare_all(struct selftest_trial *trial, struct selftest_totals *totals,
                       struct error *err)
{
    for (enum habit habit = 0; habit < HABIT_COUNT; habit++) {
        if (habit == HABIT_LOOP
                ? compare_loops(trial, totals, err) != 0
                : trial_compare(trial, (struct specimen_request){habit, 0}, err) != TRIAL_EQUAL)
            return -1;
        totals->n_edges += trial->n_edges;
    }
    return 0;
}

/* Says whether they are right. */
static bool check_edges(struct diagnosis *diagnosis, struct specimen *specimen,
                        enum tracer_kind kind, enum exec_mode mode)
{
    struct selftest_totals totals = {0};
    struct selftest_trial trial;
    struct error err;
    char topic[32];

    snprintf(topic, sizeof(topic), "%s, %s", tracer_kind_name(kind), exec_mode_name(mode));
    bool failed =
        trial_open(&trial, specimen, kind, mode, &err) || compare_all(&trial, &totals, &err);
    if (failed) {
        add_failure(diagnosis, topic, &trial, &err);
    } else {
        diagnosis_add(
            diagnosis, GRADE_OK, topic,
            "%d programs, %zu edges, all as single-stepped; the longest trace has %zu KiB",
            HABIT_COUNT, totals.n_edges, totals.longest_trace >> 10);
        if (totals.loss.cause[0])
            diagnosis_add(diagnosis, GRADE_NOTE, topic, "at ten times that, %s", totals.loss.cause);
        if (trial.n_gapped)
            diagnosis_add(diagnosis, GRADE_NOTE, topic,
                          "%zu of them overflowed each time, so their counts are only no higher",
                          trial.n_gapped);
    }
    trial_close(&trial);
    return !failed;
}

/* The kernel reads what PT can do on one core, but the cores of a hybrid CPU may differ. */
static void check_cores(struct diagnosis *diagnosis, struct specimen *specimen,
                        const cpu_set_t *allowed)
{
    int passed = 0;

    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        struct selftest_trial trial = {0};
        struct error err;
        char topic[32];
        if (!CPU_ISSET(cpu, allowed))
            continue;
        snprintf(topic, sizeof(topic), "pt, CPU %d", cpu);
        if (affinity_pin(cpu, &err) || try_pt_here(&trial, specimen, EXEC_FORK, &err))
            add_failure(diagnosis, topic, &trial, &err);
        else
            passed++;
        trial_close(&trial);
    }
    if (passed > 0)
        diagnosis_add(diagnosis, GRADE_OK, "pt, cores", "the edges are right on %d of %d", passed,
                      CPU_COUNT(allowed));
}

int selftest_run(struct diagnosis *diagnosis, enum tracer_kind kind, struct error *err)
{
    struct specimen specimen;
    cpu_set_t allowed;

    if (sched_getaffinity(0, sizeof(allowed), &allowed))
        return error_errno(err, "cannot learn which CPUs we may use");
    int failed = specimen_open(&specimen, err) || affinity_pin(sched_getcpu(), err);
    if (!failed) {
        bool is_right = true;
        for (size_t i = 0; i < COUNT_OF(exec_modes); i++)
            is_right &= check_edges(diagnosis, &specimen, kind, exec_modes[i]);
        if (is_right)
            speed_against_untraced(diagnosis, &specimen, kind);
        if (is_right && kind == TRACER_PT)
            speed_against_soft(diagnosis, &specimen);
        if (kind == TRACER_PT)
            check_cores(diagnosis, &specimen, &allowed);
    }
    sched_setaffinity(0, sizeof(allowed), &allowed);
    specimen_close(&specimen);
    return failed ? -1 : 0;
}

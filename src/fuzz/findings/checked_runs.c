#include "fuzz/findings/checked_runs.h"

#include <string.h>

/* For runs that are cut short and made again. Beyond it, every run has all excuses from its start.
 */
#define RERUN_SHARE (1.0 / 16)
#define RERUN_HEAD_START_US 3200000
/* What a new process stands for in a repeatable campaign. */
#define MODEL_RERUN_US 1000
#define LESSON_SLOWDOWN 3
/* Closing freed slots takes two system calls for each, which doubles the time of a short run. */
#define REVOKE_INTERVAL 3
#define NULL_REACH 65536
#define NEAR_PAGE_EDGE 64
/* A slot that was made before the start point costs every fork something, and one made later costs
 * a process several times that. So a program that forks for each run gets few. */
#define MOST_SLOTS_IF_FORKED 256
#define SLOTS_WORTH_A_RESTART 24

static struct metered_runner *runner_of(const struct checked_runs *runs)
{
    return runs->crashes->findings->runner;
}

static int run_for_campaign(void *context, struct bytes input, unsigned timeout_ms, struct run *out,
                            struct error *err)
{
    struct checked_runs *runs = context;
    enum variant variant = runs->next;

    runs->next = VARIANT_USUAL;
    return checked_runs_run(runs, input, variant, timeout_ms, out, err);
}

int checked_runs_open(struct checked_runs *runs, bool is_strict, struct tracer_options *tracer,
                      struct error *err)
{
    if (guard_link_open(&runs->link, &tracer->target, err))
        return -1;
    struct guard_control *control = runs->link.control;
    control->uses_arena = !is_strict;
    control->lacks_regions = getenv("PTORTOISE_NO_GUARD_REGIONS");
    control->has_start_up = true;
    control->start_up = guard_setting(runs->crashes->guard, GUARD_END, false);
    runs->link.preload.reserved_bytes = is_strict ? 0 : GUARD_ARENA_SIZE;
    runs->reruns = (struct budget){RERUN_SHARE, .head_start = RERUN_HEAD_START_US};
    tracer->preload = &runs->link.preload;
    runner_of(runs)->checked_run = run_for_campaign;
    runner_of(runs)->checker = runs;
    return 0;
}

void checked_runs_close(struct checked_runs *runs)
{
    guard_link_close(&runs->link);
    map_free(&runs->native);
}

/* The blocks of the start-up are made once, so only a new fork server gives them a new setting. */
static void update_start_up(struct checked_runs *runs, const struct guard_excuses *excuses)
{
    struct guard_control *control = runs->link.control;
    uint64_t aligned = guard_setting(runs->crashes->guard, GUARD_END, false).aligned;

    if (!guard_excuses_add_all(&runs->start_up_excuses, excuses) &&
        control->start_up.aligned == aligned)
        return;
    control->start_up.aligned = aligned;
    control->start_up.excuses = runs->start_up_excuses;
    control->wants_restart |= runs->n_runs && (control->n_early || !control->uses_arena);
}

/*
 * A start-up that fails under the guard would be paid for in every run. So strict runs find out
 * first what it needs: alignment, excuses, or no guard at all.
 */
static int begin(struct checked_runs *runs, struct bytes input, struct error *err)
{
    struct crashes *crashes = runs->crashes;
    unsigned timeout_ms = runner_of(runs)->patience_ms * LESSON_SLOWDOWN;
    struct guard_verdict verdict;

    runs->has_begun = true;
    for (int lesson = 0; lesson < 2; lesson++) {
        uint64_t n_misalignments = guard_misalignment_count(crashes->guard);
        update_start_up(runs, &crashes->known.all);
        guard_excuse(crashes->guard, &crashes->known.all);
        if (guard_examine(crashes->guard, input, GUARD_END, false, timeout_ms, &verdict, err))
            return -1;
        if (verdict.outcome == OUTCOME_EXITED &&
            guard_misalignment_count(crashes->guard) == n_misalignments)
            return 0;
        if (verdict.outcome == OUTCOME_TIMED_OUT)
            break;
        if (verdict.outcome != OUTCOME_CRASHED || lesson > 0)
            continue;
        struct alarm alarm = alarm_from_verdict(&verdict);
        crashes_note(crashes, input, &alarm, NULL); /* with its excuse, no later run may show it */
        if (crashes_learn_excuses(crashes, input, err))
            return -1;
    }
    runs->link.control->start_up.layout = GUARD_UNCHECKED;
    return 0;
}

/* Sizes the arena to the program, after 1, 8, 64 and so on runs. */
static void fit_arena(struct checked_runs *runs)
{
    struct guard_control *control = runs->link.control;
    bool forks = runner_choice(runner_of(runs)->inner)->exec_mode != EXEC_SNAPSHOT;
    uint64_t n_runs = ++runs->n_runs, weight = MIN(n_runs, 256), n_wrong = 0;
    uint32_t wanted[GUARD_SLOT_SIZES];

    for (int i = 0; i < GUARD_SLOT_SIZES; i++)
        runs->typical_use[i] = (uint32_t)((runs->typical_use[i] * (weight - 1) +
                                           MIN(control->used[i], UINT16_MAX) * 256 + weight / 2) /
                                          weight);
    if (n_runs & (n_runs - 1) || __builtin_ctzll(n_runs) % 3 || !control->uses_arena)
        return;
    for (int i = 0; i < GUARD_SLOT_SIZES; i++) {
        wanted[i] = MIN(runs->typical_use[i] / 192 + (i ? 1 : 16),
                        forks ? MOST_SLOTS_IF_FORKED : UINT32_MAX);
        if (wanted[i] > control->prebuilt[i] * 2 || wanted[i] < control->prebuilt[i] / 2)
            n_wrong += MAX(wanted[i], control->prebuilt[i]);
    }
    /* Of the early blocks, the last are the likeliest to hold what the input says. */
    uint64_t n_skipped = control->n_early - MIN(control->n_early, GUARD_MAX_EARLY);
    if (n_wrong < SLOTS_WORTH_A_RESTART && (n_runs > 1 || n_skipped == 0))
        return;
    memcpy(control->prebuilt, wanted, sizeof(wanted));
    control->n_early_skipped = n_skipped;
    control->wants_restart = true;
}

struct job {
    struct bytes input;
    unsigned timeout_ms;
    enum variant variant;
};

static int run_once(struct checked_runs *runs, const struct job *job,
                    const struct guard_excuses *excuses, struct run *out, struct error *err)
{
    struct guard_control *control = runs->link.control;
    struct guard_setting *setting = &control->setting;
    bool revokes = job->variant == VARIANT_PATTERN && runs->n_runs % REVOKE_INTERVAL == 0;

    setting->layout = job->variant == VARIANT_UNCHECKED ? GUARD_UNCHECKED
                      : job->variant == VARIANT_START   ? GUARD_START
                                                        : GUARD_END;
    setting->aligned = control->start_up.aligned;
    setting->patterned = job->variant == VARIANT_PATTERN;
    setting->starts_late = control->start_up.starts_late;
    setting->excuses = *excuses;
    control->first_revoked = revokes ? 1 + runs->n_runs / REVOKE_INTERVAL %
                                               (control->n_frees / GUARD_MAX_REVOKED + 1) *
                                               GUARD_MAX_REVOKED
                                     : 0;
    control->complaint = control->n_frees = 0;
    memset(control->used, 0, sizeof(control->used));
    if (runner_run(runner_of(runs)->inner, job->input, job->timeout_ms, out, err))
        return -1;
    if (job->variant != VARIANT_UNCHECKED && out->ending.outcome == OUTCOME_EXITED)
        fit_arena(runs);
    return 0;
}

static struct alarm alarm_of(const struct checked_runs *runs, const struct run *run,
                             struct fault *copy)
{
    const struct guard_control *control = runs->link.control;
    const struct fault *fault = run->ending.fault;
    struct alarm alarm = {
        {run->ending.status, fault ? copy : NULL, true, control->complaint % UNSET_COMPLAINTS},
        .setting = control->setting};
    uint64_t address = fault ? fault->address : 0;

    if (fault)
        memcpy(copy, fault, sizeof(*copy));
    alarm.setting.layout = control->setting.layout == GUARD_START ? GUARD_START : GUARD_END;
    alarm.setting.excuses.count = MIN(alarm.setting.excuses.count, GUARD_MAX_EXCUSES);
    alarm.is_certain = alarm.symptom.complaint || address - GUARD_ARENA_BASE < GUARD_ARENA_SIZE ||
                       address - GUARD_STRICT_BASE < GUARD_STRICT_SIZE;
    return alarm;
}

/* A block with a mapping of its own is in no range that we know. */
static bool may_be_the_guards(const struct alarm *alarm)
{
    uint64_t address = alarm->symptom.fault ? alarm->symptom.fault->address : 0;

    return alarm->is_certain ||
           (address >= NULL_REACH && (address + NEAR_PAGE_EDGE) % GUARD_PAGE < 2 * NEAR_PAGE_EDGE);
}

static uint64_t key_of(int signal, const struct fault *fault)
{
    return symptom_key(&(struct symptom){signal, .fault = fault});
}

static bool is_native(const struct checked_runs *runs, const struct alarm *alarm)
{
    return !may_be_the_guards(alarm) &&
           map_get(&runs->native, key_of(alarm->symptom.signal, alarm->symptom.fault)) != MAP_NONE;
}

/* `out` has crashed. It stays so if the program does that by itself too. */
static int look_past(struct checked_runs *runs, struct job job, struct run *out, struct error *err)
{
    struct known_errors *known = &runs->crashes->known;
    struct alarm alarms[2] = {alarm_of(runs, out, &runs->faults[0])};
    struct signature *signature = signatures_find(&runs->crashes->signatures, &alarms[0].symptom);
    struct guard_excuses excuses = alarms[0].setting.excuses;
    size_t count = 1;

    if (signature && !guard_excuse_is_empty(signature->excuse))
        known_errors_count(known, signature);
    /* Restoring a process may be to blame; if so, the runner finds out and stops doing that. */
    if (!signature && !alarms[0].is_certain &&
        runner_rerun_fresh(runner_of(runs)->inner, job.input, job.timeout_ms, out, err))
        return -1;
    if (guard_excuses_add_all(&excuses, &known->all)) {
        if (run_once(runs, &job, &excuses, out, err))
            return -1;
        alarms[1] = alarm_of(runs, out, &runs->faults[1]);
        count += out->ending.outcome == OUTCOME_CRASHED;
    }
    job.variant = VARIANT_UNCHECKED;
    if (out->ending.outcome == OUTCOME_CRASHED && run_once(runs, &job, &excuses, out, err))
        return -1;
    uint64_t own =
        out->ending.outcome == OUTCOME_CRASHED ? key_of(out->ending.status, out->ending.fault) : 0;
    for (size_t i = 0; i < count; i++) {
        const struct symptom *symptom = &alarms[i].symptom;
        if (key_of(symptom->signal, symptom->fault) == own)
            map_put(&runs->native, own, 0);
        else
            crashes_note(runs->crashes, job.input, &alarms[i], out);
    }
    return 0;
}

int checked_runs_run(struct checked_runs *runs, struct bytes input, enum variant variant,
                     unsigned timeout_ms, struct run *out, struct error *err)
{
    struct metered_runner *runner = runner_of(runs);
    struct known_errors *known = &runs->crashes->known;

    if (!runs->has_begun && begin(runs, input, err))
        return -1;
    uint64_t start_us = metered_now_us(runner);
    bool is_thrifty = !budget_allows(&runs->reruns, start_us);
    struct job job = {input, timeout_ms,
                      variant == VARIANT_USUAL ? rotation_usual(&runs->rotation) : variant};
    /* There is no excuse for a program that minds the pattern. */
    if (is_thrifty && job.variant == VARIANT_PATTERN && runs->minds_pattern)
        job.variant = VARIANT_END;
    known->n_runs += !is_thrifty && job.variant != VARIANT_UNCHECKED;
    const struct guard_excuses *excuses = is_thrifty ? &known->all : &known->standing;
    update_start_up(runs, excuses);
    if (run_once(runs, &job, excuses, out, err))
        return -1;
    if (out->ending.outcome != OUTCOME_CRASHED || job.variant == VARIANT_UNCHECKED)
        return 0;
    struct alarm alarm = alarm_of(runs, out, &runs->faults[0]);
    if (is_native(runs, &alarm))
        return 0;
    runs->minds_pattern |= job.variant == VARIANT_PATTERN && !alarm.is_certain;
    int result = look_past(runs, job, out, err);
    metered_charge(runner, MODEL_RERUN_US);
    runs->reruns.spent += metered_now_us(runner) - start_us;
    return result;
}

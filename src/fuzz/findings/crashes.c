#include "fuzz/findings/crashes.h"

#include <signal.h>

/* Files for one bug: for differing paths, for differing stacks, and if its place says little. */
#define MAX_PATHS 4
#define MAX_STACKS 12
#define MAX_IF_VAGUE 256
/* Examining a known signature again is optional. Its cost is estimated, which keeps a campaign
 * repeatable. */
#define OPTIONAL_SHARE (1.0 / 32)
#define OPTIONAL_HEAD_START_US 6400000
/* Unlike the campaign's runs, an examination begins with the program's start-up. */
#define START_UP_MS 5000
#define EXAMINATION_US 20000
#define RUNS_PER_EXAMINATION 8

struct suspect {
    struct bytes input;
    struct symptom symptom;
    const struct hits *path; /* NULL if its trace is damaged */
    uint32_t run_us;
};

void crashes_init(struct crashes *crashes, struct findings *findings)
{
    crashes->findings = findings;
    crashes->optional = (struct budget){OPTIONAL_SHARE, .head_start = OPTIONAL_HEAD_START_US};
}

void crashes_free(struct crashes *crashes)
{
    for (size_t i = 0; i < crashes->bugs.count; i++) {
        path_set_free(&crashes->bugs.items[i].paths);
        map_free(&crashes->bugs.items[i].stacks);
    }
    array_free(&crashes->bugs);
    path_set_free(&crashes->examined[0]);
    path_set_free(&crashes->examined[1]);
    signatures_free(&crashes->signatures);
    groups_free(&crashes->groups);
}

static struct known_bug *bug_of(struct crashes *crashes, uint32_t group)
{
    return &crashes->bugs.items[groups_resolve(&crashes->groups, group)];
}

static bool adds_path(struct known_bug *bug, const struct hits *path, unsigned most)
{
    return bug->n_files < most && path && path_set_is_new(&bug->paths, path);
}

static bool is_worth_examining(struct crashes *crashes, const struct suspect *suspect)
{
    const struct metered_runner *runner = crashes->findings->runner;
    struct signature *signature = signatures_find(&crashes->signatures, &suspect->symptom);

    if (!signature)
        return true;
    struct known_bug *bug = bug_of(crashes, signature->bug);
    if (signature->is_exact && bug->n_files >= MAX_STACKS)
        return false;
    bool is_new_path =
        suspect->path &&
        path_set_is_new(&crashes->examined[suspect->symptom.under_guard], suspect->path);
    if (is_new_path && !signature->is_exact)
        return true;
    if (!budget_allows(&crashes->optional, runner->spent_us) ||
        !(is_new_path || (signature->is_exact ? adds_path(bug, suspect->path, MAX_PATHS)
                                              : signature_is_due(signature))))
        return false;
    crashes->optional.spent += EXAMINATION_US + RUNS_PER_EXAMINATION * (uint64_t)suspect->run_us;
    return true;
}

/* Crashes that did not happen again are grouped by their symptom, and are no bugs to the listener.
 */
static uint32_t identify(struct crashes *crashes, const struct symptom *symptom,
                         const struct finding *finding)
{
    const struct listener *listener = crashes->findings->runner->output->listener;
    struct crash_keys keys = {1, {symptom_key(symptom)}};
    size_t n_known = crashes->groups.by_key.count;

    if (finding->seen.outcome == OUTCOME_CRASHED)
        crash_keys(&finding->seen.crash, 1, &keys);
    uint32_t group = groups_add(&crashes->groups, &keys);
    if (group == crashes->bugs.count)
        array_push(&crashes->bugs, (struct known_bug){0});
    if (finding->seen.outcome == OUTCOME_CRASHED && crashes->groups.by_key.count > n_known)
        listener->bug(listener->context, &keys);
    return group;
}

static struct known_bug *learn(struct crashes *crashes, const struct suspect *suspect,
                               const struct finding *finding)
{
    struct signature *signature = signatures_find(&crashes->signatures, &suspect->symptom);
    uint32_t group = identify(crashes, &suspect->symptom, finding);

    if (!signature)
        signatures_learn(&crashes->signatures, &suspect->symptom, finding)->bug = group;
    else if (finding->seen.outcome == OUTCOME_CRASHED && signature->bug != group)
        signature->is_exact = false;
    if (suspect->path)
        path_set_add(&crashes->examined[suspect->symptom.under_guard], suspect->path);
    return bug_of(crashes, group);
}

static uint64_t stack_of(const struct finding *finding)
{
    return finding->seen.outcome == OUTCOME_CRASHED ? crash_stack_hash(&finding->seen.crash) : 0;
}

static bool adds_to(struct known_bug *bug, const struct suspect *suspect,
                    const struct finding *finding)
{
    const struct crash *crash = &finding->seen.crash;
    bool is_confirmed = finding->seen.outcome == OUTCOME_CRASHED;
    bool is_vague = is_confirmed ? crash_is_vague(crash) : !suspect->symptom.fault;
    /* A recursion has a new stack each time. */
    bool has_new_stack = map_get(&bug->stacks, stack_of(finding)) == MAP_NONE &&
                         crash->kind != CRASH_STACK_EXHAUSTION;
    /* If the stack ends in the program's own code, that tells more than the path does. */
    bool has_only_path = is_vague && (!is_confirmed || crash->kind != CRASH_ABORT);

    return bug->n_files == 0 ||
           adds_path(bug, suspect->path, has_only_path ? MAX_IF_VAGUE : MAX_PATHS) ||
           (has_new_stack && bug->n_files < (is_vague ? MAX_IF_VAGUE : MAX_STACKS));
}

static void count_file(struct known_bug *bug, const struct hits *path, uint64_t stack)
{
    bug->n_files++;
    map_put(&bug->stacks, stack, 0);
    if (path)
        path_set_add(&bug->paths, path);
}

/* Slurm and systemd stop a campaign by signalling all of its processes, the target too. */
static bool is_request_to_stop(int signal)
{
    return signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

/* Whether a crash that its examination did not show again is no finding at all. */
static bool is_artefact(const struct metered_runner *runner, const struct suspect *suspect)
{
    /* A program that needs aligned blocks has most likely met one that was not. */
    return is_request_to_stop(suspect->symptom.signal) ||
           (runner->guard && !suspect->symptom.under_guard &&
            guard_control(runner->guard)->setting.aligned);
}

/* After a failure the finding shows no crash. */
static int analyze(struct crashes *crashes, struct analyzer *analyzer, struct bytes input,
                   struct error *err)
{
    analyzer_set_timeout(analyzer, crashes->findings->runner->patience_ms + START_UP_MS);
    if (analyzer_examine(analyzer, input, &crashes->finding, err) == 0)
        return 0;
    crashes->finding.seen.outcome = OUTCOME_EXITED;
    return -1;
}

/* If the examination itself fails, the input is saved all the same. `setting` is that of a guard's
 * crash. */
static int examine(struct crashes *crashes, const struct suspect *suspect, struct input_meta meta,
                   struct guard_setting setting, bool *is_confirmed, struct error *err)
{
    struct metered_runner *runner = crashes->findings->runner;
    const struct finding *finding = &crashes->finding;
    struct error why;
    int failed = analyze(crashes, crashes->findings->analyzer, suspect->input, &why);

    *is_confirmed = finding->seen.outcome == OUTCOME_CRASHED;
    struct known_bug *bug = learn(crashes, suspect, finding);
    if (adds_to(bug, suspect, finding) && (*is_confirmed || !is_artefact(runner, suspect))) {
        count_file(bug, suspect->path, stack_of(finding));
        meta.signal = suspect->symptom.signal;
        meta.guarded = *is_confirmed ? !finding->is_native : suspect->symptom.under_guard;
        meta.unconfirmed = !*is_confirmed && !meta.guarded;
        if (findings_save(crashes->findings, SAVED_CRASHES, meta, suspect->input,
                          *is_confirmed ? finding->setting : setting, err))
            return -1;
    }
    if (failed)
        *err = why;
    return failed;
}

static struct suspect suspect_of(const struct metered_runner *runner, struct bytes input,
                                 const struct run *run)
{
    return (struct suspect){input,
                            {run->ending.status, run->ending.fault, false},
                            run->quality == TRACE_COMPLETE ? run->hits : NULL,
                            metered_cost_us(runner, run)};
}

int crashes_take(struct crashes *crashes, struct bytes input, struct run *run,
                 struct input_meta meta, struct error *err)
{
    struct metered_runner *runner = crashes->findings->runner;
    struct suspect suspect = suspect_of(runner, input, run);
    bool is_confirmed;

    runner->output->stats.total_crashes++;
    if (!is_worth_examining(crashes, &suspect) || findings_have(crashes->findings, input))
        return 0;
    if (metered_libipt_has_time(runner, true))
        metered_decode_with_libipt(runner, input, run);
    suspect = suspect_of(runner, input, run);
    if (examine(crashes, &suspect, meta, (struct guard_setting){0}, &is_confirmed, err))
        return -1;
    /* Restoring a process may be to blame; if so, the runner finds out and stops doing that. */
    struct run copy = *run;
    return is_confirmed ? 0
                        : runner_rerun_fresh(runner->inner, input, runner->patience_ms, &copy, err);
}

int crashes_take_guarded(struct crashes *crashes, struct bytes input,
                         const struct guard_verdict *verdict, struct input_meta meta,
                         struct error *err)
{
    struct metered_runner *runner = crashes->findings->runner;
    struct run run;
    bool is_confirmed;

    runner->output->stats.total_crashes++;
    if (findings_have(crashes->findings, input))
        return 0;
    /* The run below may use the guard too. */
    struct fault *fault = verdict->fault ? mem_copy(verdict->fault, sizeof(*fault)) : NULL;
    int result = metered_run(runner, input, runner->patience_ms, &run, err);
    struct suspect suspect =
        result ? (struct suspect){.input = input} : suspect_of(runner, input, &run);
    suspect.symptom = (struct symptom){verdict->signal, fault, .under_guard = true};
    if (is_worth_examining(crashes, &suspect) &&
        examine(crashes, &suspect, meta, verdict->setting, &is_confirmed, err))
        result = -1;
    free(fault);
    return result;
}

static int recall(struct crashes *crashes, struct bytes input, struct analyzer *earlier,
                  struct error *err)
{
    struct metered_runner *runner = crashes->findings->runner;
    struct run run = {.quality = TRACE_TRUNCATED, .hits = &(struct hits){0}};
    const struct finding *finding = &crashes->finding;

    if (!earlier && metered_run(runner, input, runner->patience_ms, &run, err))
        return -1;
    struct suspect suspect = suspect_of(runner, input, &run);
    bool crashed = run.ending.outcome == OUTCOME_CRASHED;
    const struct signature *signature =
        crashed ? signatures_find(&crashes->signatures, &suspect.symptom) : NULL;
    if (signature && signature->is_exact) {
        count_file(bug_of(crashes, signature->bug), suspect.path, 0);
        if (suspect.path)
            path_set_add(&crashes->examined[0], suspect.path);
        return 0;
    }
    if (analyze(crashes, earlier ? earlier : crashes->findings->analyzer, input, err))
        return earlier ? 0 : -1; /* a program that is gone by now is for triage to report */
    if (crashed) {
        count_file(learn(crashes, &suspect, finding), suspect.path, stack_of(finding));
    } else if (finding->seen.outcome == OUTCOME_CRASHED) {
        count_file(bug_of(crashes, identify(crashes, &suspect.symptom, finding)), suspect.path,
                   stack_of(finding));
        if (suspect.path)
            path_set_add(&crashes->examined[1], suspect.path);
    }
    return 0;
}

int crashes_recall(struct crashes *crashes, const struct saved_file *file, struct analyzer *earlier,
                   struct error *err)
{
    struct bytes input;

    findings_adopt(crashes->findings, SAVED_CRASHES, file, &input);
    int result = input.data ? recall(crashes, input, earlier, err) : 0;
    free(input.data);
    return result;
}

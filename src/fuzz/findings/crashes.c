#include "fuzz/findings/crashes.h"

#include <signal.h>
#include <string.h>

#include "cfg/x86/insn.h"
#include "fuzz/findings/guard_notes.h"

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
    const struct alarm *alarm; /* NULL unless it is under the guard */
};

/* It owns its input and its fault. */
struct waiting_alarm {
    struct bytes input;
    struct alarm alarm;
    struct hits path;
    bool has_path;
    uint32_t run_us;
};

static void free_alarms(struct crashes *crashes)
{
    for (size_t i = 0; i < crashes->alarms.count; i++) {
        free(crashes->alarms.items[i].input.data);
        free((void *)crashes->alarms.items[i].alarm.symptom.fault);
        hits_free(&crashes->alarms.items[i].path);
    }
    crashes->alarms.count = 0;
}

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
    free_alarms(crashes);
    array_free(&crashes->alarms);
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
    /* The guard's alarms may be in most runs, and their inputs go on to the queue anyway. */
    if (is_new_path && !signature->is_exact && !suspect->symptom.under_guard)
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

/* The last examination's main finding, then its others, then NULL. */
static const struct finding *finding_at(const struct crashes *crashes,
                                        const struct analyzer *analyzer, size_t index)
{
    size_t n_more = 0;
    const struct finding *more = analyzer_more_findings(analyzer, &n_more);

    if (index == 0)
        return &crashes->finding;
    return crashes->finding.seen.outcome == OUTCOME_CRASHED && index <= n_more ? &more[index - 1]
                                                                               : NULL;
}

/* Which of them the campaign's run has shown. The guard's own abort does not say where it was. */
static const struct finding *finding_for(const struct crashes *crashes,
                                         const struct suspect *suspect)
{
    const struct finding *finding, *likely = &crashes->finding;

    for (size_t i = 0;
         suspect->alarm && (finding = finding_at(crashes, crashes->findings->analyzer, i)); i++) {
        struct guard_excuses excused = suspect->alarm->setting.excuses;
        if (symptom_is_of(&suspect->symptom, finding))
            return finding;
        if (guard_excuses_add(&excused, finding->excuse) &&
            finding->seen.crash.access != ACCESS_READ)
            likely = finding;
    }
    return likely;
}

/* Linux names no address for such a fault. */
static bool looks_misaligned(const struct alarm *alarm)
{
    const struct fault *fault = alarm ? alarm->symptom.fault : NULL;

    return fault && alarm->symptom.signal == SIGSEGV && !fault->address && !alarm->is_certain &&
           alarm->setting.layout == GUARD_END && alarm->setting.aligned != GUARD_ALL_ALIGNED &&
           insn_needs_alignment(fault->code, sizeof(fault->code));
}

static void learn_signature(struct crashes *crashes, const struct suspect *suspect,
                            const struct finding *finding, uint32_t group)
{
    struct signature *signature = signatures_find(&crashes->signatures, &suspect->symptom);

    if (!signature) {
        signature = signatures_learn(&crashes->signatures, &suspect->symptom, finding);
        signature->bug = group;
    } else if (finding->seen.outcome == OUTCOME_CRASHED && signature->bug != group) {
        signature->is_exact = false;
    }
    signature->is_misalignment =
        finding->seen.outcome != OUTCOME_CRASHED && looks_misaligned(suspect->alarm) &&
        guard_setting(crashes->guard, GUARD_END, false).aligned == suspect->alarm->setting.aligned;
    if (suspect->path)
        path_set_add(&crashes->examined[suspect->symptom.under_guard], suspect->path);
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
static bool is_artefact(const struct crashes *crashes, const struct suspect *suspect,
                        bool was_misaligned)
{
    const struct alarm *alarm = suspect->alarm;

    if (is_request_to_stop(suspect->symptom.signal))
        return true;
    if (!alarm || alarm->symptom.complaint >= UNSET_COMPLAINTS) /* traces may part by chance */
        return alarm;
    /* The program needs aligned blocks, and has met one that was not. */
    return !alarm->is_certain && alarm->setting.layout == GUARD_END &&
           (was_misaligned || looks_misaligned(alarm) ||
            guard_setting(crashes->guard, GUARD_END, false).aligned & ~alarm->setting.aligned);
}

/* After a failure the finding shows no crash. */
static int analyze(struct crashes *crashes, struct analyzer *analyzer, struct bytes input,
                   struct error *err)
{
    analyzer_set_timeout(analyzer, crashes->findings->runner->patience_ms + START_UP_MS);
    if (analyzer_examine(analyzer, input, &crashes->finding, err)) {
        crashes->finding.seen.outcome = OUTCOME_EXITED;
        return -1;
    }
    const struct finding *finding;
    for (size_t i = 0;
         analyzer == crashes->findings->analyzer && (finding = finding_at(crashes, analyzer, i));
         i++)
        known_errors_add(&crashes->known, finding);
    return 0;
}

/* The file is saved once, whatever number of bugs it shows; `name` is NULL until then. */
static int save(struct crashes *crashes, const struct suspect *suspect,
                const struct finding *finding, struct input_meta meta, char **name,
                struct error *err)
{
    const struct output *output = crashes->findings->runner->output;
    bool is_confirmed = finding->seen.outcome == OUTCOME_CRASHED;
    bool needs_guard =
        is_confirmed ? !finding->is_native : suspect->alarm && suspect->alarm->is_certain;

    meta.signal = suspect->symptom.signal;
    meta.guarded = needs_guard && !(is_confirmed && crashes->finding.is_native);
    meta.unconfirmed = !is_confirmed && !needs_guard;
    if (!*name && findings_save_crash(crashes->findings, meta, suspect->input, name, err))
        return -1;
    if (needs_guard)
        guard_notes_add(output, crashes->guard, *name,
                        is_confirmed ? &finding->setting : &suspect->alarm->setting,
                        is_confirmed && finding_is_unset(finding));
    return 0;
}

/* If the examination itself fails, the input is saved all the same. */
static int examine(struct crashes *crashes, const struct suspect *suspect, struct input_meta meta,
                   bool *is_confirmed, struct error *err)
{
    struct analyzer *analyzer = crashes->findings->analyzer;
    struct error why;
    uint64_t n_misalignments = suspect->alarm ? guard_misalignment_count(crashes->guard) : 0;
    int failed = analyze(crashes, analyzer, suspect->input, &why), result = 0;
    const struct finding *finding, *shown = finding_for(crashes, suspect);
    char *name = NULL;

    bool was_misaligned =
        suspect->alarm && guard_misalignment_count(crashes->guard) > n_misalignments;
    *is_confirmed = crashes->finding.seen.outcome == OUTCOME_CRASHED;
    for (size_t i = 0; result == 0 && (finding = finding_at(crashes, analyzer, i)); i++) {
        uint32_t group = identify(crashes, &suspect->symptom, finding);
        struct known_bug *bug = bug_of(crashes, group);
        if (finding == shown)
            learn_signature(crashes, suspect, finding, group);
        /* An error that this input merely shares with others is no reason to keep it. */
        if ((finding == shown || bug->n_files == 0) && adds_to(bug, suspect, finding) &&
            (*is_confirmed || !is_artefact(crashes, suspect, was_misaligned))) {
            count_file(bug, suspect->path, stack_of(finding));
            result = save(crashes, suspect, finding, meta, &name, err);
        }
    }
    free(name);
    if (failed && result == 0)
        *err = why;
    return failed | result;
}

static struct suspect suspect_of(const struct metered_runner *runner, struct bytes input,
                                 const struct run *run)
{
    return (struct suspect){input,
                            {run->ending.status, .fault = run->ending.fault},
                            run->quality == TRACE_COMPLETE ? run->hits : NULL,
                            .run_us = metered_cost_us(runner, run)};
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
    if (examine(crashes, &suspect, meta, &is_confirmed, err))
        return -1;
    /* Restoring a process may be to blame; if so, the runner finds out and stops doing that. */
    struct run copy = *run;
    return is_confirmed ? 0
                        : runner_rerun_fresh(runner->inner, input, runner->patience_ms, &copy, err);
}

static struct suspect suspect_in(const struct waiting_alarm *waiting)
{
    return (struct suspect){waiting->input, waiting->alarm.symptom,
                            waiting->has_path ? &waiting->path : NULL, waiting->run_us,
                            &waiting->alarm};
}

void crashes_note(struct crashes *crashes, struct bytes input, const struct alarm *alarm,
                  const struct run *run)
{
    struct metered_runner *runner = crashes->findings->runner;
    struct suspect suspect =
        run ? suspect_of(runner, input, run) : (struct suspect){.input = input};
    const struct fault *fault = alarm->symptom.fault;
    const struct signature *signature = signatures_find(&crashes->signatures, &alarm->symptom);

    if (signature && signature->is_misalignment && looks_misaligned(alarm)) {
        guard_align_more(crashes->guard, alarm->setting.aligned);
        return;
    }
    runner->output->stats.total_crashes++;
    suspect.symptom = alarm->symptom;
    for (size_t i = 0; i < crashes->alarms.count; i++) {
        const struct waiting_alarm *other = &crashes->alarms.items[i];
        if (symptom_key(&other->alarm.symptom) == symptom_key(&alarm->symptom) &&
            other->input.size == input.size &&
            memcmp(other->input.data, input.data, input.size) == 0)
            return;
    }
    if (!is_worth_examining(crashes, &suspect))
        return;
    struct waiting_alarm waiting = {{mem_copy(input.data, input.size), input.size},
                                    *alarm,
                                    .has_path = suspect.path,
                                    suspect.run_us};
    waiting.alarm.symptom.fault = fault ? mem_copy(fault, sizeof(*fault)) : NULL;
    if (suspect.path)
        hits_copy(&waiting.path, suspect.path);
    array_push(&crashes->alarms, waiting);
}

int crashes_settle(struct crashes *crashes, const struct origin *origin, struct error *err)
{
    struct metered_runner *runner = crashes->findings->runner;
    size_t n_signatures = crashes->signatures.list.count;
    bool is_confirmed;
    int result = 0;

    for (size_t i = 0; i < crashes->alarms.count && result == 0; i++) {
        struct suspect suspect = suspect_in(&crashes->alarms.items[i]);
        const struct signature *signature = signatures_find(&crashes->signatures, &suspect.symptom);
        /* An alarm before it may have explained it. */
        if (!findings_have(crashes->findings, suspect.input) &&
            (!signature || signature < crashes->signatures.list.items + n_signatures))
            result =
                examine(crashes, &suspect, output_meta(runner->output, origin), &is_confirmed, err);
    }
    free_alarms(crashes);
    return result;
}

int crashes_learn_excuses(struct crashes *crashes, struct bytes input, struct error *err)
{
    return analyze(crashes, crashes->findings->analyzer, input, err);
}

static int recall(struct crashes *crashes, struct bytes input, struct analyzer *earlier,
                  struct error *err)
{
    struct metered_runner *runner = crashes->findings->runner;
    struct run run = {.quality = TRACE_TRUNCATED, .hits = &(struct hits){0}};
    const struct finding *finding;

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
    struct analyzer *analyzer = earlier ? earlier : crashes->findings->analyzer;
    if (analyze(crashes, analyzer, input, err))
        return earlier ? 0 : -1; /* a program that is gone by now is for triage to report */
    if (!crashed && crashes->finding.seen.outcome != OUTCOME_CRASHED)
        return 0;
    for (size_t i = 0; (finding = finding_at(crashes, analyzer, i)); i++) {
        uint32_t group = identify(crashes, &suspect.symptom, finding);
        if (crashed && i == 0)
            learn_signature(crashes, &suspect, finding, group);
        count_file(bug_of(crashes, group), suspect.path, stack_of(finding));
    }
    if (!crashed && suspect.path)
        path_set_add(&crashes->examined[1], suspect.path);
    return 0;
}

int crashes_recall(struct crashes *crashes, const struct saved_file *file, struct analyzer *earlier,
                   struct error *err)
{
    struct bytes input;

    findings_adopt(crashes->findings, SAVED_CRASHES, file, &input);
    int result = input.data ? recall(crashes, input, earlier, err) : 0;
    free(input.data);
    free_alarms(crashes);
    return result;
}

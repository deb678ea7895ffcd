#include "compare/replay.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "compare/canaries.h"
#include "guard/guard.h"
#include "run/runner.h"
#include "triage/triage.h"

/* Generous, since an input that is cut off here costs its fuzzer coverage. */
#define LEAST_TIMEOUT_MS 3000
#define TIMEOUT_FACTOR 4

struct replay {
    const struct replay_job *job;
    struct record *record;
    struct tracer_options target;
    unsigned timeout_ms;
    struct runner *runner;
    struct guard *guard;
    ARRAY(bool) reached; /* by edge */
    struct map seen;
    struct canaries *canaries; /* NULL unless the program has them */
    ARRAY(struct suspected_input {
        uint64_t cpu_ms;
        bool is_reported;
        uint32_t canary; /* the last that it triggers, as an index of the bugs; or MAP_NONE */
    })
    suspects; /* each one's file is named by its index */
};

static int replay_open(struct replay *replay, struct error *err)
{
    const struct section *program = replay->job->judge->section;
    const char *extension = program->values[KEY_EXTENSION];

    replay->target = (struct tracer_options){.target.argv = replay->job->judge->argv.items,
                                             .target.input_extension =
                                                 extension ? extension + (*extension == '.') : NULL,
                                             .target.cwd = replay->job->cwd};
    replay->timeout_ms = MAX(LEAST_TIMEOUT_MS, TIMEOUT_FACTOR * program->timeout_ms);
    return runner_open(&replay->target, NULL, &replay->runner, err);
}

static void replay_close(struct replay *replay)
{
    runner_close(replay->runner);
    guard_close(replay->guard);
    canaries_close(replay->canaries);
    array_free(&replay->reached);
    array_free(&replay->suspects);
    map_free(&replay->seen);
}

static bool adds_edges(struct replay *replay, const struct run *run)
{
    const bool *reached = array_reserve(&replay->reached, run->hits->capacity);

    for (size_t i = 0; i < run->hits->n_touched; i++)
        if (!reached[run->hits->touched[i]])
            return true;
    return false;
}

static void count_edges(struct replay *replay, const struct hits *hits, uint64_t cpu_ms)
{
    struct record *record = replay->record;
    bool *reached = array_reserve(&replay->reached, hits->capacity);

    for (size_t i = 0; i < hits->n_touched; i++) {
        edge_id id = hits->touched[i];
        if (reached[id])
            continue;
        reached[id] = true;
        const struct weights *weights = &edge_table_get(runner_edges(replay->runner), id)->weights;
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            record->figures[FIGURE_FUNC + metric] += weights->of[metric] > 0;
        record->figures[FIGURE_EDGES]++;
        record->figures[FIGURE_SENSITIVE] += weights_are_sensitive(*weights);
    }
    for (uint64_t step = 0; step <= RECORD_STEPS; step++)
        for (int figure = 0; figure < CURVE_COUNT; figure++)
            if (cpu_ms * RECORD_STEPS <= step * record->budget_ms)
                record->curves[figure][step] = record->figures[figure];
}

/* Sets `crashes` if the input does so as it is or under the guard. */
static int run_entry(struct replay *replay, struct bytes input, uint64_t cpu_ms, bool *crashes,
                     struct error *err)
{
    struct guard_verdict verdict;
    struct run run;

    if (runner_run(replay->runner, input, replay->timeout_ms, &run, err) ||
        (adds_edges(replay, &run) &&
         runner_rerun_fresh(replay->runner, input, replay->timeout_ms, &run, err)))
        return -1;
    if (run_is_sound(&run))
        count_edges(replay, run.hits, cpu_ms);
    else
        replay->record->figures[FIGURE_UNUSABLE]++;
    *crashes = run.ending.outcome == OUTCOME_CRASHED;
    if (run.ending.outcome != OUTCOME_EXITED || !replay->guard)
        return 0;
    if (guard_examine_fully(replay->guard, input, replay->timeout_ms, &verdict, err))
        return -1;
    *crashes = verdict.outcome == OUTCOME_CRASHED;
    return 0;
}

static uint32_t note_canary(struct record *record, const char *name, uint64_t cpu_ms)
{
    struct found_bug bug = {.kind = "planted", .place = "a canary", .cpu_ms = cpu_ms};
    uint32_t index = 0;

    record_set_text(bug.id, name);
    while (index < record->bugs.count && strcmp(record->bugs.items[index].id, bug.id) != 0)
        index++;
    if (index == record->bugs.count)
        array_push(&record->bugs, bug);
    return index;
}

static int run_canaries(struct replay *replay, struct bytes input, struct suspected_input *suspect,
                        struct error *err)
{
    strings names = {0};
    int result = replay->canaries
                     ? canaries_run(replay->canaries, input, replay->timeout_ms, &names, err)
                     : 0;

    for (size_t i = 0; i < names.count; i++)
        suspect->canary = note_canary(replay->record, names.items[i], suspect->cpu_ms);
    strings_free(&names);
    return result;
}

static int add_suspect(struct replay *replay, struct bytes input, struct suspected_input suspect,
                       struct error *err)
{
    char *path = mem_printf("%s/%06zu", replay->job->suspects_path, replay->suspects.count);
    bool failed = file_make_dirs(replay->job->suspects_path, err) ||
                  file_write_atomic(path, NULL, input.data, input.size, err);

    array_push(&replay->suspects, suspect);
    free(path);
    return failed ? -1 : 0;
}

static int take_find(struct replay *replay, struct find find, struct error *err)
{
    struct bytes input;
    int result = 0;

    if (*replay->job->stop)
        return error_set(err, "interrupted");
    if (file_read(find.path, MAX_INPUT_SIZE, &input, err)) {
        replay->record->figures[find.is_crash ? FIGURE_UNREPRODUCED : FIGURE_UNUSABLE]++;
        return 0;
    }
    uint64_t key = hash_bytes(input.data, input.size) + find.is_crash;
    if (map_get(&replay->seen, key) == MAP_NONE) {
        map_put(&replay->seen, key, 0);
        struct suspected_input suspect = {find.cpu_ms, find.is_crash, MAP_NONE};
        result = run_canaries(replay, input, &suspect, err);
        if (result == 0 && !find.is_crash)
            result = run_entry(replay, input, find.cpu_ms, &find.is_crash, err);
        if (result == 0 && find.is_crash && replay->job->suspects_path)
            result = add_suspect(replay, input, suspect, err);
    }
    free(input.data);
    return result;
}

static int take_seeds(struct replay *replay, struct error *err)
{
    const struct file_list *seeds = replay->job->seeds;
    uint64_t *figures = replay->record->figures;

    for (size_t i = 0; i < seeds->paths.count; i++)
        if (take_find(replay, (struct find){.path = seeds->paths.items[i]}, err))
            return -1;
    figures[FIGURE_SEED_EDGES] = figures[FIGURE_EDGES];
    if (figures[FIGURE_EDGES] > 0)
        return 0;
    error_set(err, "no seed gives %s any coverage: each crashes, times out or shows no edge",
              replay->job->judge->section->name);
    return error_remedy(err, "try one with `ptortoise trace -i SEED -- PROGRAM [ARGS]`");
}

/* A crash counts as the planted bug that its earliest input has triggered last, if there is one. */
static void add_bug(struct replay *replay, const struct bug *bug)
{
    struct found_bug found = {.cpu_ms = UINT64_MAX, .needs_guard = bug->needs_guard};
    uint32_t canary = MAP_NONE;
    const struct bug_frame *frame = &bug->place;
    char *place = mem_printf("%s+0x%" PRIx64 "%s%s", frame->module ? file_name(frame->module) : "?",
                             frame->vaddr, frame->function ? " in " : "",
                             frame->function ? frame->function : "");

    record_set_text(found.id, hash_text(bug->fingerprints.chief).text);
    record_set_text(found.kind, bug->kind);
    record_set_text(found.place, place);
    free(place);
    for (size_t i = 0; i < bug->inputs.count; i++) {
        size_t index = strtoull(file_name(bug->inputs.items[i].path), NULL, 10);
        if (index >= replay->suspects.count)
            continue;
        const struct suspected_input *suspect = &replay->suspects.items[index];
        canary = suspect->cpu_ms < found.cpu_ms ? suspect->canary : canary;
        found.cpu_ms = MIN(found.cpu_ms, suspect->cpu_ms);
        found.is_reported |= suspect->is_reported;
    }
    if (canary == MAP_NONE)
        array_push(&replay->record->bugs, found);
    else
        replay->record->bugs.items[canary].is_reported |= found.is_reported;
}

static int find_bugs(struct replay *replay, struct error *err)
{
    const struct triage_options options = {.run = replay->target,
                                           .timeout_ms = replay->timeout_ms,
                                           .only_group = true,
                                           .no_hangs = true,
                                           .stop = replay->job->stop};
    struct triage triage;

    if (replay->suspects.count == 0)
        return 0;
    int result = triage_folder(replay->job->suspects_path, &options, &triage, err);
    for (size_t i = 0; i < triage.bugs.count; i++)
        add_bug(replay, &triage.bugs.items[i]);
    replay->record->figures[FIGURE_UNREPRODUCED] +=
        triage.unreproduced.count + triage.timed_out.count + triage.out_of_memory.count;
    triage_free(&triage);
    return result;
}

int replay_rehearse(const struct replay_job *job, struct error *err)
{
    struct replay_job bare = *job;
    struct record discarded = {0};
    struct replay replay = {&bare, .record = &discarded};

    bare.suspects_path = NULL;
    bool failed = replay_open(&replay, err) || take_seeds(&replay, err);
    replay_close(&replay);
    return failed ? -1 : 0;
}

int replay_judge(const struct replay_job *job, const struct finds *finds, struct record *record,
                 struct error *err)
{
    struct replay replay = {job, .record = record};
    struct error why_unguarded;
    const char *canaries_path = job->judge->canaries_path;
    bool failed =
        replay_open(&replay, err) ||
        (canaries_path && canaries_open(canaries_path, &replay.target, &replay.canaries, err));

    record->knows_reports = true;
    record->is_guarded = !failed && guard_open(&replay.target, &replay.guard, &why_unguarded) == 0;
    record->figures[FIGURE_QUEUE] = finds->n_queued;
    record->figures[FIGURE_CRASHES] = finds->list.count - finds->n_queued;
    failed = failed || take_seeds(&replay, err);
    for (size_t i = 0; i < finds->list.count && !failed; i++)
        failed = take_find(&replay, finds->list.items[i], err);
    failed = failed || find_bugs(&replay, err);
    replay_close(&replay);
    return failed ? -1 : 0;
}

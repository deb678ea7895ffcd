#include "fuzz/findings/strict_runs.h"

#include <string.h>

#include "base/hash.h"

/* For entries, for urgent runs over that, and for samples. */
#define ENTRY_SHARE (1.0 / 40)
#define URGENT_FACTOR 1.25
#define SAMPLE_SHARE (1.0 / 64)
#define HEAD_START_US 4000000
/* With `auto`, the share grows by its first size for each so many entries that wait, up to a limit.
 */
#define BACKLOG_STEP 4096
#define MOST_STEPS 4
#define MOST_DECLINED 16
#define MOST_SETS 65536
/* Each block costs system calls and a page fault. */
#define SLOWDOWN 10
#define INPUTS_BEFORE_DOUBT 16
/* What stands in for the clock in a repeatable campaign. */
#define MODEL_GUARDED_RUN_US 600
#define MODEL_BLOCK_US 5

struct look {
    enum guard_layout layout;
    bool patterned;
};

/* Blocks from before the start point get the pattern in no other run of a campaign. */
static const struct {
    const char *name; /* in the journal */
    struct look look;
    bool takes_all; /* or only the seeds and the entries that brought an edge */
} passes[STRICT_PASSES] = {
    {"guard-end", {GUARD_END, false}, false},
    {"guard-pattern", {GUARD_END, true}, false},
    {"guard-end", {GUARD_END, false}, true},
    {"guard-start", {GUARD_START, false}, true},
};
#define PASS_OVER_ALL 2

enum edge_state {
    EDGE_UNWEIGHED,
    EDGE_PLAIN,
    EDGE_SENSITIVE,
    EDGE_CHECKED, /* and sensitive */
};

static struct metered_runner *runner_of(const struct strict_runs *runs)
{
    return runs->crashes->findings->runner;
}

static bool is_always(const struct strict_runs *runs)
{
    return runner_of(runs)->options->heap_guard == GUARD_ALWAYS && runner_of(runs)->checked_run;
}

void strict_runs_free(struct strict_runs *runs)
{
    array_free(&runs->edges);
    map_free(&runs->sets);
}

static void tell_of_limits(struct strict_runs *runs, const struct guard_verdict *verdict)
{
    const struct guard_control *control = guard_control(runs->crashes->guard);

    if (++runs->n_inputs == INPUTS_BEFORE_DOUBT && control->n_own_blocks == 0)
        listener_say(runner_of(runs)->output->listener, SEVERITY_NOTE,
                     "the target has not called malloc so far; the heap guard cannot see into a "
                     "private allocator");
    if (control->has_spilled && !runs->told_of_spill)
        listener_say(runner_of(runs)->output->listener, SEVERITY_NOTE,
                     "a run had more blocks than the heap guard can watch; its later ones went "
                     "unguarded");
    if (verdict->outcome == OUTCOME_TIMED_OUT && !runs->told_of_slowness)
        listener_say(
            runner_of(runs)->output->listener, SEVERITY_NOTE,
            "an input timed out under the heap guard, which saw only the start of its run");
    runs->told_of_spill |= control->has_spilled;
    runs->told_of_slowness |= verdict->outcome == OUTCOME_TIMED_OUT;
}

static int run_with(struct strict_runs *runs, struct bytes input, struct look look,
                    const struct guard_excuses *excuses, struct guard_verdict *out,
                    struct error *err)
{
    struct metered_runner *runner = runner_of(runs);
    struct guard *guard = runs->crashes->guard;
    uint64_t n_runs = guard_run_count(guard), n_blocks = guard_control(guard)->n_blocks;

    guard_excuse(guard, excuses);
    if (guard_examine(guard, input, look.layout, look.patterned,
                      MAX(runner->patience_ms, runner->timeout_ms * SLOWDOWN), out, err))
        return -1;
    metered_charge(runner, (guard_run_count(guard) - n_runs) * MODEL_GUARDED_RUN_US +
                               (guard_control(guard)->n_blocks - n_blocks) * MODEL_BLOCK_US);
    tell_of_limits(runs, out);
    return 0;
}

/* The plain run gives the path, by which findings of one bug are told apart. */
static int raise_alarm(struct strict_runs *runs, struct bytes input,
                       const struct guard_verdict *verdict, struct error *err)
{
    struct metered_runner *runner = runner_of(runs);
    struct fault *fault = verdict->fault ? mem_copy(verdict->fault, sizeof(*fault)) : NULL;
    struct alarm alarm = alarm_from_verdict(verdict);
    struct run run;

    alarm.symptom.fault = fault;
    int result = metered_run(runner, input, runner->patience_ms, &run, err);

    crashes_note(runs->crashes, input, &alarm, result ? NULL : &run);
    free(fault);
    return result;
}

static int look_for_unset(struct strict_runs *runs, struct bytes input, struct error *err)
{
    struct metered_runner *runner = runner_of(runs);
    struct analyzer *analyzer = runs->crashes->findings->analyzer;
    struct guard_verdict parting = {.complaint = UNSET_COMPLAINTS + runs->n_partings};
    bool sees = false;

    analyzer_set_timeout(analyzer, runner->patience_ms);
    if (analyzer_sees_unset(analyzer, input, &runs->crashes->known.all, &sees, err))
        return -1;
    metered_charge(runner, 2 * MODEL_GUARDED_RUN_US);
    runs->n_partings += sees;
    return sees ? raise_alarm(runs, input, &parting, err) : 0;
}

static bool is_usual(struct look look)
{
    return look.layout == GUARD_END && !look.patterned;
}

static int examine(struct strict_runs *runs, struct bytes input, struct look look,
                   struct error *err)
{
    struct known_errors *known = &runs->crashes->known;
    struct guard_excuses excuses = known->standing;
    struct guard_verdict verdict;

    known->n_runs++;
    if (run_with(runs, input, look, &excuses, &verdict, err))
        return -1;
    if (verdict.outcome == OUTCOME_CRASHED) {
        struct alarm alarm = alarm_from_verdict(&verdict);
        struct signature *signature = signatures_find(&runs->crashes->signatures, &alarm.symptom);
        if (signature)
            known_errors_count(known, signature);
        if (raise_alarm(runs, input, &verdict, err))
            return -1;
        if (!guard_excuses_add_all(&excuses, &known->all))
            return 0;
        if (run_with(runs, input, look, &excuses, &verdict, err))
            return -1;
    }
    if (verdict.outcome == OUTCOME_CRASHED)
        return raise_alarm(runs, input, &verdict, err);
    bool seeks_unset = runner_of(runs)->options->tracer.target.detections & DETECT_UNSET;
    return seeks_unset && is_usual(look) ? look_for_unset(runs, input, err) : 0;
}

static int examine_and_settle(struct strict_runs *runs, struct bytes input, struct look look,
                              const struct origin *origin, struct error *err)
{
    uint64_t start_us = metered_now_us(runner_of(runs));
    int result = examine(runs, input, look, err);
    struct error later;

    runs->spent_us += metered_now_us(runner_of(runs)) - start_us;
    return crashes_settle(runs->crashes, origin, result ? &later : err) | result;
}

int strict_runs_examine(struct strict_runs *runs, struct bytes input, enum guard_layout layout,
                        const struct origin *origin, struct error *err)
{
    return examine_and_settle(runs, input, (struct look){layout, false}, origin, err);
}

static bool is_waiting(const struct strict_runs *runs, size_t pass, entry_id index)
{
    const struct entry *entry = &runs->corpus->queue.entries.items[index];

    return !entry->retired &&
           (passes[pass].takes_all || entry->depth == 1 || strstr(entry->name, ",+cov")) &&
           !(is_always(runs) && is_usual(passes[pass].look)) &&
           !journal_has_stage(&runner_of(runs)->output->journal, entry->id, passes[pass].name);
}

bool strict_runs_lack(const struct strict_runs *runs, entry_id index)
{
    return is_waiting(runs, PASS_OVER_ALL, index);
}

struct origin strict_runs_origin(const struct strict_runs *runs, entry_id index)
{
    const struct entry *entry = corpus_entry(runs->corpus, index);

    return (struct origin){"guard", .parent = entry->id, .donor = ID_NONE,
                           .depth = entry->depth + 1};
}

static int examine_entry(struct strict_runs *runs, size_t pass, entry_id index, struct error *err)
{
    struct origin origin = strict_runs_origin(runs, index);
    struct bytes input;

    /* A file that is gone is reported when its turn to be fuzzed comes. */
    if (queue_read_for_target(&runs->corpus->queue, index, &input, err))
        return 0;
    bool failed = examine_and_settle(runs, input, passes[pass].look, &origin, err) ||
                  output_note_stage(runner_of(runs)->output, origin.parent, passes[pass].name, err);
    free(input.data);
    return failed ? -1 : 0;
}

static bool has_time(const struct strict_runs *runs, double share, uint64_t head_start_us)
{
    return budget_allows(&(struct budget){share, head_start_us, runs->spent_us},
                         metered_now_us(runner_of(runs)));
}

static double entry_share(const struct strict_runs *runs)
{
    double steps =
        (double)(runs->corpus->queue.entries.count - runs->next[PASS_OVER_ALL]) / BACKLOG_STEP;

    return ENTRY_SHARE *
           (runner_of(runs)->options->heap_guard == GUARD_AUTO ? 1 + MIN(steps, MOST_STEPS) : 1);
}

static uint8_t *weigh(struct strict_runs *runs, edge_id edge)
{
    const struct campaign_options *options = runs->corpus->options;

    while (runs->edges.count <= edge)
        array_push(&runs->edges, (uint8_t)EDGE_UNWEIGHED);
    uint8_t *state = &runs->edges.items[edge];
    *state = EDGE_PLAIN;
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (accounting_metrics(options->accounting) & 1U << metric &&
            edge_table_get(runs->corpus->table, edge)->weights.of[metric] >
                options->thresholds.of[metric])
            *state = EDGE_SENSITIVE;
    return state;
}

static inline uint8_t *state_of(struct strict_runs *runs, edge_id edge)
{
    bool is_weighed = edge < runs->edges.count && runs->edges.items[edge] != EDGE_UNWEIGHED;

    return is_weighed ? &runs->edges.items[edge] : weigh(runs, edge);
}

/* Counts them as checked. */
static bool has_unchecked_edges(struct strict_runs *runs, const struct hits *hits)
{
    bool found = false;

    for (size_t i = 0; i < hits->n_touched; i++) {
        uint8_t *state = state_of(runs, hits->touched[i]);
        if (*state == EDGE_SENSITIVE) {
            *state = EDGE_CHECKED;
            found = true;
        }
    }
    return found;
}

static bool is_worth_a_sample(struct strict_runs *runs, const struct hits *hits)
{
    uint64_t key =
        schedule_sets_record(runs->corpus->schedule, hits) ? coverage_path_hash(hits) : 0;

    for (size_t i = 0; i < hits->n_touched; i++)
        key += *state_of(runs, hits->touched[i]) == EDGE_PLAIN ? 0 : hash_mix(hits->touched[i] + 1);
    /* An index that is out of range by a little often takes no new edge. */
    if (map_get(&runs->sets, key) != MAP_NONE && ++runs->n_declined < MOST_DECLINED)
        return false;
    if (runs->sets.count == MOST_SETS)
        map_free(&runs->sets);
    map_put(&runs->sets, key, 0);
    runs->n_declined = 0;
    return true;
}

void strict_runs_note(struct strict_runs *runs, const struct run *run)
{
    runs->choice = STRICT_NONE;
    if (!run_is_sound(run) || !has_time(runs, entry_share(runs) * URGENT_FACTOR, HEAD_START_US))
        return;
    if (runner_of(runs)->options->heap_guard == GUARD_AUTO && has_unchecked_edges(runs, run->hits))
        runs->choice = STRICT_URGENT;
    else if (has_time(runs, SAMPLE_SHARE, 0) && is_worth_a_sample(runs, run->hits))
        runs->choice = STRICT_SAMPLE;
}

int strict_runs_step(struct strict_runs *runs, struct bytes input, const struct origin *origin,
                     struct error *err)
{
    if (runs->choice == STRICT_URGENT && strict_runs_examine(runs, input, GUARD_END, origin, err))
        return -1;
    if (!has_time(runs, entry_share(runs), HEAD_START_US))
        return 0;
    for (size_t pass = 0; pass < STRICT_PASSES; pass++) {
        while (runs->next[pass] < runs->corpus->queue.entries.count) {
            entry_id index = runs->next[pass]++;
            if (is_waiting(runs, pass, index))
                return examine_entry(runs, pass, index, err);
        }
    }
    if (runs->choice != STRICT_SAMPLE)
        return 0;
    bool at_start = is_always(runs) || ++runs->n_samples % 4 == 0;
    return strict_runs_examine(runs, input, at_start ? GUARD_START : GUARD_END, origin, err);
}

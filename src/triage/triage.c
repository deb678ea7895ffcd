#include "triage/triage.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "triage/baseline.h"
#include "triage/describe.h"
#include "triage/groups.h"
#include "triage/sources.h"
#include "triage/stall.h"
#include "triage/verdicts.h"

#define TRIES 5

/* A file that crashed the program, or stalled it. */
struct member {
    char *path;
    uint64_t size, hash, stack_hash, key;
    uint32_t group;
    enum crash_kind kind;
    size_t source;
    struct rating rating;
    struct fingerprints fingerprints;
    struct bug_frame place; /* empty for a recursion, which has no one place */
};

/* The best input so far of a group, as it was before any others were joined to it. */
struct example {
    struct member member;
    struct bytes input;
    struct finding *finding;
};

struct work {
    const struct triage_options *options;
    struct triage *out;
    struct crash_sources *sources;
    struct analyzer *analyzer; /* one at a time, since each takes much address space */
    size_t analyzed_source;
    struct groups groups;
    ARRAY(struct member) members;
    ARRAY(struct example) examples; /* by group */
    struct symbols symbols;
    struct graphs graphs;
    struct stalls stalls;
    struct finding *finding; /* of the latest run */
    struct map tried;        /* by the hashes of the inputs that were run: the checks made */
    bool has_started;        /* the analyzer's program is known to get as far as its own code */
    size_t n_done, n_runs;
};

static void warn(struct triage *triage, const char *text)
{
    strings_add_once(&triage->warnings, mem_strdup(text));
}

static void close_analyzer(struct work *work)
{
    if (work->analyzer && analyzer_why_unguarded(work->analyzer))
        warn(work->out, analyzer_why_unguarded(work->analyzer));
    analyzer_close(work->analyzer);
}

static void open_analyzer(struct work *work, size_t index)
{
    if (work->analyzer && work->analyzed_source == index)
        return;
    close_analyzer(work);
    work->analyzed_source = index;
    work->has_started = false;
    work->analyzer = sources_analyzer(&work->sources->of.items[index], work->options);
    work->stalls.analyzer = work->analyzer;
    work->stalls.timeout_ms = sources_timeout(&work->sources->of.items[index], work->options);
}

static int compare_inputs(const void *left, const void *right)
{
    const struct member *a = left, *b = right;

    return a->size != b->size ? (a->size > b->size) - (a->size < b->size)
                              : strcmp(a->path, b->path);
}

static void add_member(struct work *work, const char *path, struct bytes input,
                       const struct finding *finding)
{
    const struct crash *crash = &finding->seen.crash;
    const struct site *place = crash_place(crash);
    struct crash_keys keys;

    crash_keys(crash, work->out->depth, &keys);
    struct member member = {
        .path = mem_strdup(path),
        .size = input.size,
        .hash = hash_bytes(input.data, input.size),
        .stack_hash = crash_stack_hash(crash),
        .key = keys.of[0],
        .group = groups_add(&work->groups, &keys),
        .kind = crash->kind,
        .source = work->analyzed_source,
        .rating = severity_rate(crash, input),
        .fingerprints = fingerprints_of(&work->graphs, crash, work->out->depth),
    };
    if (place && !crash_recurs_at(crash, place))
        member.place = symbols_frame(&work->symbols, crash, place);
    array_push(&work->members, member);
    if (member.group == work->examples.count)
        array_push(&work->examples,
                   (struct example){.finding = mem_alloc(1, sizeof(struct finding))});

    struct example *example = &work->examples.items[member.group];
    if (example->member.path && compare_inputs(&example->member, &member) <= 0)
        return;
    free(example->input.data);
    example->member = member;
    example->input = (struct bytes){mem_copy(input.data, input.size), input.size};
    *example->finding = *finding;
}

/* Lists a file under each bug that its examination has shown. */
static void add_members(struct work *work, const char *path, struct bytes input)
{
    size_t count = 0;
    const struct finding *more = analyzer_more_findings(work->analyzer, &count);

    add_member(work, path, input, work->finding);
    for (size_t i = 0; i < count && work->finding->seen.outcome == OUTCOME_CRASHED; i++)
        add_member(work, path, input, &more[i]);
}

static unsigned checks_made(const struct work *work)
{
    if (work->options->no_guard || analyzer_why_unguarded(work->analyzer))
        return 0;
    return CHECKED_HEAP | work->sources->of.items[work->analyzed_source].options.target.detections;
}

/* A hang file is watched first: that run takes long, and is most likely all that it needs. */
static int examine(struct work *work, struct bytes input, bool expects_hang, struct error *err)
{
    const struct inspection *seen = &work->finding->seen;
    bool may_crash = true;

    if (work->options->stop && *work->options->stop)
        return error_set(err, "interrupted");
    if (expects_hang && stall_examine(&work->stalls, input, work->finding, &may_crash, err))
        return -1;
    bool has_ended = expects_hang && seen->outcome == OUTCOME_EXITED;
    if (may_crash && analyzer_examine(work->analyzer, input, work->finding, err))
        return -1;
    map_put(&work->tried, hash_bytes(input.data, input.size), may_crash ? checks_made(work) : 0);
    if (seen->outcome == OUTCOME_CRASHED)
        return 0;
    if (seen->refusal[0])
        return analyzer_explain_refusal(work->finding, err);
    bool wants_stall =
        !work->options->no_hangs || (work->options->baseline && seen->outcome == OUTCOME_TIMED_OUT);
    if (!may_crash || !wants_stall || (has_ended && seen->outcome == OUTCOME_EXITED))
        return 0;
    return stall_examine(&work->stalls, input, work->finding, &may_crash, err);
}

static bool shows_something(const struct work *work)
{
    enum outcome outcome = work->finding->seen.outcome;

    return outcome == OUTCOME_CRASHED ||
           (outcome == OUTCOME_TIMED_OUT && (!work->options->no_hangs || work->options->baseline));
}

/* What ends quietly may never have begun. */
static int check_start(struct work *work, struct error *err)
{
    if (work->has_started || work->finding->seen.outcome == OUTCOME_CRASHED)
        return 0;
    work->has_started = true;
    return analyzer_check_start(work->analyzer, err);
}

static int run_file(struct work *work, const char *path, bool is_hang_file, struct error *err)
{
    const struct inspection *seen = &work->finding->seen;
    struct triage *out = work->out;
    struct bytes input;

    if (file_read(path, MAX_CRASH_FILE_SIZE, &input, err)) {
        warn(out, err->cause);
        return 0;
    }
    int result = examine(work, input, is_hang_file, err) ? -1 : check_start(work, err);
    if (result == 0 && shows_something(work))
        add_members(work, path, input);
    free(input.data);
    if (result == 0 && seen->outcome == OUTCOME_EXITED)
        array_push(is_hang_file ? &out->ended : &out->unreproduced, mem_strdup(path));
    else if (result == 0 && seen->outcome == OUTCOME_TIMED_OUT && !is_hang_file)
        array_push(seen->out_of_memory ? &out->out_of_memory : &out->timed_out, mem_strdup(path));
    return result;
}

static void count_run(struct work *work)
{
    const struct triage_options *options = work->options;

    if (options->progress)
        options->progress(options->context, ++work->n_done, work->n_runs);
}

static int run_source(struct work *work, size_t index, struct error *err)
{
    const struct crash_source *source = &work->sources->of.items[index];
    const strings *lists[] = {&source->files.paths, &source->hangs.paths};

    for (size_t is_hang = 0; is_hang < (work->options->no_hangs ? 1 : COUNT_OF(lists)); is_hang++) {
        for (size_t i = 0; i < lists[is_hang]->count; i++) {
            open_analyzer(work, index);
            if (run_file(work, lists[is_hang]->items[i], is_hang, err))
                return -1;
            count_run(work);
        }
    }
    return 0;
}

/* The baseline does not say which instance found the input, so each one's command is tried. */
static int run_earlier_input(struct work *work, struct bytes input, bool was_hang,
                             struct error *err)
{
    char *path = NULL;

    for (size_t i = 0; i < work->sources->of.count; i++) {
        if (!sources_differs_from_earlier(work->sources, i))
            continue;
        open_analyzer(work, i);
        if (examine(work, input, was_hang, err) || check_start(work, err))
            return -1;
        if (!shows_something(work))
            continue;
        if (baseline_save_input(input, &path, err))
            return -1;
        add_members(work, path, input);
        free(path);
        break;
    }
    return 0;
}

/* A new campaign that has not found a bug again is no proof that the bug is gone. */
static int run_earlier_inputs(struct work *work, const struct baseline *baseline, struct error *err)
{
    for (size_t i = 0; i < baseline->bugs.count; i++) {
        const struct earlier_bug *bug = &baseline->bugs.items[i];
        for (size_t k = 0; k < bug->inputs.count && !(bug->is_hang && work->options->no_hangs);
             k++) {
            const struct earlier_input *input = &bug->inputs.items[k];
            if (input->content.data && map_get(&work->tried, input->hash) == MAP_NONE &&
                run_earlier_input(work, input->content, bug->is_hang, err))
                return -1;
        }
        count_run(work);
    }
    return 0;
}

static int compare_places(const void *left, const void *right)
{
    const struct bug_place *a = left, *b = right;

    return a->frame.vaddr != b->frame.vaddr
               ? (a->frame.vaddr > b->frame.vaddr) - (a->frame.vaddr < b->frame.vaddr)
               : (a->id > b->id) - (a->id < b->id);
}

static void take_place(struct member *member, struct bug *bug)
{
    for (size_t i = 0; i < bug->places.count; i++)
        if (bug->places.items[i].id == member->key)
            return;
    array_push(&bug->places, (struct bug_place){member->key, member->place});
    member->place = (struct bug_frame){0};
}

/* Fills in all that depends on more than the smallest input. */
static void sum_up_members(struct work *work, uint32_t group, struct bug *bug)
{
    uint64_t least_key = UINT64_MAX;
    struct map stacks = {0};

    for (size_t i = 0; i < work->members.count; i++) {
        struct member *member = &work->members.items[i];
        if (groups_resolve(&work->groups, member->group) != group)
            continue;
        /* One input may show several places of a bug. */
        if (!bug->inputs.count ||
            strcmp(bug->inputs.items[bug->inputs.count - 1].path, member->path) != 0) {
            array_push(&bug->inputs,
                       (struct bug_input){mem_strdup(member->path), member->size, member->hash});
            map_put(&stacks, member->stack_hash, 0);
        }
        if (!bug->rating.reason || member->rating.severity > bug->rating.severity) {
            bug->rating = member->rating;
            bug->worst_input = bug->inputs.count - 1;
        }
        fingerprints_merge(&bug->fingerprints, &member->fingerprints);
        least_key = MIN(least_key, member->key);
        if (member->place.text)
            take_place(member, bug);
    }
    if (bug->places.count)
        qsort(bug->places.items, bug->places.count, sizeof(struct bug_place), compare_places);
    snprintf(bug->id, sizeof(bug->id), "%016" PRIx64,
             bug->places.count ? bug->places.items[0].id : least_key);
    bug->n_stacks = stacks.count;
    map_free(&stacks);
}

static int try_again(struct work *work, const struct example *example, struct bug *bug,
                     struct error *err)
{
    struct analyzer *analyzer = work->analyzer;
    struct branches branches;

    for (; bug->n_tries < TRIES; bug->n_tries++) {
        bool same = false;
        if (analyzer_repeat(analyzer, example->input, example->finding, &same, err))
            return -1;
        bug->n_reproduced += same;
    }
    if (analyzer_trace(analyzer, example->input, example->finding, &branches, err) == 0) {
        describe_branches(&work->symbols, &example->finding->seen.crash, &branches, bug);
    } else {
        error_set(err, "the last branches are missing: %s", err->cause);
        warn(work->out, err->cause);
    }
    return 0;
}

/* Takes the example's input and finding over. */
static int add_bug(struct work *work, struct example *example, struct error *err)
{
    open_analyzer(work, example->member.source);
    struct reproduction reproduction =
        analyzer_reproduction(work->analyzer, example->finding, example->member.path);
    struct bug bug = {.n_reproduced = 1,
                      .n_tries = 1,
                      .command = reproduce_command(&reproduction),
                      .gdb_command = reproduce_in_gdb(&reproduction)};

    describe_finding(&work->symbols, example->finding, &bug);
    sum_up_members(work, groups_resolve(&work->groups, example->member.group), &bug);
    bool is_stall = crash_is_stall(&example->finding->seen.crash);
    int result = work->options->only_group || is_stall ? 0 : try_again(work, example, &bug, err);
    bug.example = (struct bug_example){example->input, example->finding,
                                       &work->sources->of.items[example->member.source]};
    array_push(is_stall ? &work->out->hangs : &work->out->bugs, bug);
    example->input.data = NULL;
    example->finding = NULL;
    return result;
}

static int compare_examples(const void *left, const void *right)
{
    const struct member *a = left, *b = right;

    return a->kind != b->kind ? (int)a->kind - (int)b->kind : (a->key > b->key) - (a->key < b->key);
}

/* Of groups that were joined, the first example with the smallest input speaks. */
static bool speaks_for_bug(const struct work *work, size_t index)
{
    const struct member *member = &work->examples.items[index].member;
    uint32_t group = groups_resolve(&work->groups, member->group);

    for (size_t i = 0; i < work->examples.count; i++) {
        const struct member *other = &work->examples.items[i].member;
        int order = compare_inputs(other, member);
        if (groups_resolve(&work->groups, other->group) == group &&
            (order < 0 || (order == 0 && i < index)))
            return false;
    }
    return true;
}

static int add_bugs(struct work *work, struct error *err)
{
    if (work->members.count == 0)
        return 0;
    qsort(work->members.items, work->members.count, sizeof(struct member), compare_inputs);
    qsort(work->examples.items, work->examples.count, sizeof(struct example), compare_examples);
    for (size_t i = 0; i < work->examples.count; i++)
        if (speaks_for_bug(work, i) && add_bug(work, &work->examples.items[i], err))
            return -1;
    return 0;
}

static void free_work(struct work *work)
{
    close_analyzer(work);
    for (size_t i = 0; i < work->examples.count; i++) {
        free(work->examples.items[i].input.data);
        free(work->examples.items[i].finding);
    }
    for (size_t i = 0; i < work->members.count; i++) {
        free(work->members.items[i].path);
        fingerprints_free(&work->members.items[i].fingerprints);
        symbols_free_frame(&work->members.items[i].place);
    }
    array_free(&work->examples);
    array_free(&work->members);
    groups_free(&work->groups);
    symbols_free(&work->symbols);
    stalls_free(&work->stalls);
    graphs_free(&work->graphs);
    map_free(&work->tried);
    free(work->finding);
}

static int run_all(struct work *work, struct error *err)
{
    const struct baseline *baseline = work->options->baseline;
    struct triage *out = work->out;

    for (size_t i = 0; i < work->sources->of.count; i++) {
        const struct crash_source *source = &work->sources->of.items[i];
        out->n_files += source->files.paths.count;
        out->n_hang_files += work->options->no_hangs ? 0 : source->hangs.paths.count;
    }
    work->n_runs = out->n_files + out->n_hang_files + (baseline ? baseline->bugs.count : 0);
    for (size_t i = 0; i < work->sources->of.count; i++)
        if (run_source(work, i, err))
            return -1;
    return baseline ? run_earlier_inputs(work, baseline, err) : 0;
}

int triage_folder(const char *path, const struct triage_options *options, struct triage *out,
                  struct error *err)
{
    const struct baseline *baseline = options->baseline;
    unsigned depth = options->depth ? options->depth : baseline ? baseline->depth : 1;

    *out = (struct triage){.depth = depth, .sources = mem_alloc(1, sizeof(*out->sources))};
    if (baseline && baseline->depth != depth) {
        error_set(err, "the baseline was written with --depth %u", baseline->depth);
        return error_remedy(err, "leave --depth out, or write the baseline again");
    }
    struct work work = {options, out, out->sources, .finding = mem_alloc(1, sizeof(*work.finding))};
    work.stalls = (struct stalls){.graphs = &work.graphs, .depth = depth};
    bool failed = sources_find(path, &options->run, work.sources, out, err) ||
                  run_all(&work, err) || add_bugs(&work, err);
    if (!failed)
        verdicts_reach(out, baseline, &work.tried);
    free_work(&work);
    return failed ? -1 : 0;
}

void triage_free(struct triage *triage)
{
    triage_list *bug_lists[] = {&triage->bugs, &triage->hangs};
    strings *lists[] = {&triage->unreproduced, &triage->timed_out, &triage->out_of_memory,
                        &triage->ended,        &triage->notes,     &triage->warnings};

    for (size_t i = 0; i < COUNT_OF(bug_lists); i++) {
        for (size_t k = 0; k < bug_lists[i]->count; k++)
            describe_free_bug(&bug_lists[i]->items[k]);
        array_free(bug_lists[i]);
    }
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        strings_free(lists[i]);
    array_free(&triage->verdicts);
    if (triage->sources)
        sources_free(triage->sources);
    free(triage->sources);
}

size_t triage_count_new(const triage_list *bugs)
{
    size_t count = 0;

    for (size_t i = 0; i < bugs->count; i++)
        count += bugs->items[i].novelty != NOVELTY_KNOWN;
    return count;
}

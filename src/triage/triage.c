#include "triage/triage.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "triage/describe.h"
#include "triage/groups.h"
#include "triage/sources.h"

#define DEFAULT_TIMEOUT_MS 5000
#define TRIES 5
#define MAX_CRASH_FILE_SIZE ((size_t)256 << 20)

/* A file that crashed the program. */
struct member {
    const char *path;
    uint64_t size, stack_hash, key;
    uint32_t group;
    enum crash_kind kind;
    size_t source;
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
    struct crash_sources sources;
    struct analyzer *analyzer; /* one at a time, since each takes much address space */
    size_t analyzed_source;
    struct groups groups;
    ARRAY(struct member) members;
    ARRAY(struct example) examples; /* by group */
    struct symbols symbols;
    size_t n_done;
};

static void warn(struct triage *triage, const char *text)
{
    strings_add_once(&triage->warnings, mem_strdup(text));
}

static void open_analyzer(struct work *work, size_t index)
{
    const struct triage_options *options = work->options;
    const struct crash_source *source = &work->sources.of.items[index];
    unsigned timeout_ms =
        options->timeout_ms ? options->timeout_ms : MAX(DEFAULT_TIMEOUT_MS, 2 * source->timeout_ms);

    if (work->analyzer && work->analyzed_source == index)
        return;
    analyzer_close(work->analyzer);
    work->analyzed_source = index;
    work->analyzer =
        analyzer_create(&source->options, options->no_guard ? GUARD_OFF : GUARD_QUEUE, NULL);
    analyzer_set_timeout(work->analyzer, timeout_ms);
}

static int compare_inputs(const void *left, const void *right)
{
    const struct member *a = left, *b = right;

    return a->size != b->size ? (a->size > b->size) - (a->size < b->size)
                              : strcmp(a->path, b->path);
}

/* Takes the input over. */
static void add_member(struct work *work, struct member member, struct bytes input,
                       const struct finding *finding)
{
    struct crash_keys keys;

    crash_keys(&finding->seen.crash, MAX(work->options->depth, 1), &keys);
    member.size = input.size;
    member.stack_hash = crash_stack_hash(&finding->seen.crash);
    member.key = keys.of[0];
    member.group = groups_add(&work->groups, &keys);
    member.kind = finding->seen.crash.kind;
    array_push(&work->members, member);
    if (member.group == work->examples.count)
        array_push(&work->examples, (struct example){.finding = mem_alloc(1, sizeof(*finding))});

    struct example *example = &work->examples.items[member.group];
    if (example->member.path && compare_inputs(&example->member, &member) < 0) {
        free(input.data);
        return;
    }
    free(example->input.data);
    example->member = member;
    example->input = input;
    *example->finding = *finding;
}

static int run_file(struct work *work, size_t source, const char *path, struct finding *finding,
                    struct error *err)
{
    struct bytes input;

    if (work->options->stop && *work->options->stop)
        return error_set(err, "interrupted");
    if (file_read(path, MAX_CRASH_FILE_SIZE, &input, err)) {
        warn(work->out, err->cause);
        return 0;
    }
    const struct inspection *seen = &finding->seen;
    int result = analyzer_examine(work->analyzer, input, finding, err);
    if (result == 0 && seen->outcome == OUTCOME_CRASHED) {
        add_member(work, (struct member){path, .source = source}, input, finding);
        return 0;
    }
    free(input.data);
    if (result == 0 && seen->refusal[0])
        return analyzer_explain_refusal(finding, err);
    strings *list = seen->outcome == OUTCOME_EXITED ? &work->out->unreproduced
                    : seen->out_of_memory           ? &work->out->out_of_memory
                                                    : &work->out->timed_out;
    array_push(list, mem_strdup(path));
    /* What ends quietly may never have begun. */
    return result == 0 && list->count == 1 ? analyzer_check_start(work->analyzer, err) : result;
}

static int run_source(struct work *work, size_t index, struct error *err)
{
    const struct triage_options *options = work->options;
    const struct crash_source *source = &work->sources.of.items[index];
    int result = 0;

    if (source->files.paths.count == 0)
        return 0;
    open_analyzer(work, index);
    struct finding *finding = mem_alloc(1, sizeof(*finding));
    for (size_t i = 0; i < source->files.paths.count && result == 0; i++) {
        result = run_file(work, index, source->files.paths.items[i], finding, err);
        if (options->progress)
            options->progress(options->context, ++work->n_done, work->out->n_files);
    }
    free(finding);
    if (analyzer_why_unguarded(work->analyzer))
        warn(work->out, analyzer_why_unguarded(work->analyzer));
    return result;
}

static void list_inputs(const struct work *work, uint32_t group, struct bug *bug)
{
    uint64_t id = UINT64_MAX;
    struct map stacks = {0};

    for (size_t i = 0; i < work->members.count; i++) {
        const struct member *member = &work->members.items[i];
        if (groups_resolve(&work->groups, member->group) != group)
            continue;
        array_push(&bug->inputs, (struct bug_input){mem_strdup(member->path), member->size});
        map_put(&stacks, member->stack_hash, 0);
        id = MIN(id, member->key);
    }
    bug->n_stacks = stacks.count;
    snprintf(bug->id, sizeof(bug->id), "%016" PRIx64, id);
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

static int add_bug(struct work *work, const struct example *example, struct error *err)
{
    open_analyzer(work, example->member.source);
    struct reproduction reproduction =
        analyzer_reproduction(work->analyzer, example->finding, example->member.path);
    struct bug bug = {.n_reproduced = 1,
                      .n_tries = 1,
                      .command = reproduce_command(&reproduction),
                      .gdb_command = reproduce_in_gdb(&reproduction)};

    describe_finding(&work->symbols, example->finding, &bug);
    list_inputs(work, groups_resolve(&work->groups, example->member.group), &bug);
    int result = work->options->only_group ? 0 : try_again(work, example, &bug, err);
    array_push(&work->out->bugs, bug);
    return result;
}

static int compare_examples(const void *left, const void *right)
{
    const struct member *a = left, *b = right;

    return a->kind != b->kind ? (int)a->kind - (int)b->kind : (a->key > b->key) - (a->key < b->key);
}

/* Of groups that were joined, the example with the smallest input speaks. */
static bool speaks_for_bug(const struct work *work, const struct member *member)
{
    uint32_t group = groups_resolve(&work->groups, member->group);

    for (size_t i = 0; i < work->examples.count; i++) {
        const struct member *other = &work->examples.items[i].member;
        if (groups_resolve(&work->groups, other->group) == group &&
            compare_inputs(other, member) < 0)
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
        if (speaks_for_bug(work, &work->examples.items[i].member) &&
            add_bug(work, &work->examples.items[i], err))
            return -1;
    return 0;
}

static void free_work(struct work *work)
{
    analyzer_close(work->analyzer);
    for (size_t i = 0; i < work->examples.count; i++) {
        free(work->examples.items[i].input.data);
        free(work->examples.items[i].finding);
    }
    array_free(&work->examples);
    array_free(&work->members);
    groups_free(&work->groups);
    symbols_free(&work->symbols);
    sources_free(&work->sources);
}

int triage_folder(const char *path, const struct triage_options *options, struct triage *out,
                  struct error *err)
{
    struct work work = {.options = options, .out = out};

    *out = (struct triage){0};
    int result = sources_find(path, &options->run, &work.sources, out, err);
    for (size_t i = 0; i < work.sources.of.count; i++)
        out->n_files += work.sources.of.items[i].files.paths.count;
    for (size_t i = 0; i < work.sources.of.count && result == 0; i++)
        result = run_source(&work, i, err);
    if (result == 0)
        result = add_bugs(&work, err);
    free_work(&work);
    return result;
}

void triage_free(struct triage *triage)
{
    for (size_t i = 0; i < triage->bugs.count; i++)
        describe_free_bug(&triage->bugs.items[i]);
    array_free(&triage->bugs);
    strings *lists[] = {&triage->unreproduced, &triage->timed_out, &triage->out_of_memory,
                        &triage->notes, &triage->warnings};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        strings_free(lists[i]);
}

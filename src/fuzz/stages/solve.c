/* The comparison-solving stage: which entries get an attempt, and when there is time for one. */
#include "fuzz/stages/mending.h"
#include "fuzz/stages/solver/solver.h"

/* The stage may start with its share of this much time, which the campaign has yet to spend. */
#define HEAD_START_US 10000000
/* Its share of this much is kept for the first, quick attempts on new entries. */
#define RESERVE_US 2500000

/* An entry gets each once, in this order. Only the first is for a campaign that is short of time.
 */
static const struct effort efforts[] = {
    {"solve", .padding = 1024, .keeps_words = true},
    {"solve-all", .rounds = 1, .keeps_words = true, .thorough = true},
    {"solve-numbers", .rounds = 1, RESHAPE_NUMBERS, .keeps_words = true, .thorough = true},
    {"solve-words", .rounds = 1, RESHAPE_LONG_WORDS, .keeps_words = true, .thorough = true},
    {"solve-bytes", .rounds = 2, .padding = 4096, .thorough = true},
    /* Past the superblocks of file systems and disc images. */
    {"solve-far", .rounds = 2, .padding = 68 << 10, .keeps_words = true, .thorough = true},
};

static bool has_time(const struct round *round, uint64_t margin_us)
{
    return account_has_time(&round->solver->account, round, margin_us);
}

static const struct effort *next_effort(const struct round *round, const struct entry *entry)
{
    for (const struct effort *effort = efforts; effort < efforts + COUNT_OF(efforts); effort++)
        if (!journal_has_stage(&round->evaluator->runner->output->journal, entry->id, effort->name))
            return entry->rounds >= effort->rounds && !entry->retired ? effort : NULL;
    return NULL;
}

static int attempt_entry(struct round *round, struct lead lead, const struct effort *effort,
                         struct error *err)
{
    struct metered_runner *runner = round->evaluator->runner;
    struct corpus *corpus = round->evaluator->corpus;
    const struct entry *entry = corpus_entry(corpus, lead.entry);
    struct assignment assignment = {
        .effort = effort,
        .choice = effort->thorough              ? CHOOSE_ALL
                  : has_time(round, RESERVE_US) ? CHOOSE_OPEN
                                                : CHOOSE_DUE,
        .layout = mending_layout(round->mending, lead.entry),
        .near = lead.near,
        .origin = round->origin,
    };
    struct error unreadable; /* its own turn will report that */
    uint32_t id = entry->id;

    assignment.origin.parent = id;
    assignment.origin.depth = entry->depth + 1;
    if (queue_read(&corpus->queue, lead.entry, &assignment.input, &unreadable))
        return 0;
    metered_allow_for(runner, entry->wall_us);
    int failed = solver_attempt(round, &assignment, err);
    metered_allow_for(runner, corpus_entry(corpus, round->entry)->wall_us);
    if (failed)
        return -1;
    if (stage_is_cancelled(round) || round->probing.broken)
        return 0;
    return output_note_stage(round->evaluator->runner->output, id, effort->name, err);
}

static int solve_if_due(struct round *round, struct lead lead, struct error *err)
{
    const struct effort *effort =
        next_effort(round, corpus_entry(round->evaluator->corpus, lead.entry));

    if (!effort || stage_is_cancelled(round) || round->probing.broken ||
        !has_time(round, effort->thorough ? RESERVE_US : 0))
        return 0;
    return attempt_entry(round, lead, effort, err);
}

static int run_solve(struct round *round, struct error *err)
{
    struct metered_runner *runner = round->evaluator->runner;

    if (!round->options->solve_percent)
        return 0;
    if (!round->solver) {
        round->solver = mem_alloc(1, sizeof(struct solver));
        round->solver->account =
            (struct account){{round->options->solve_percent / 100.0, .head_start = HEAD_START_US},
                             metered_now_us(runner),
                             .figures = &runner->output->stats.solve};
    }
    struct solver *solver = round->solver;
    struct mending *mending = round->mending;

    solver_read_tokens(round);
    for (size_t i = 0; i < COUNT_OF(efforts); i++)
        if (solve_if_due(round, (struct lead){round->entry, 0}, err))
            return -1;
    while (mending->rejected.count)
        array_push(&solver->finds,
                   (struct lead){mending->rejected.items[--mending->rejected.count], 0});
    /* One magic value often guards the next, so its own finds do not wait for their turn. */
    while (solver->finds.count && has_time(round, 0))
        if (solve_if_due(round, solver->finds.items[--solver->finds.count], err))
            return -1;
    return 0;
}

static void close_solve(struct round *round)
{
    struct solver *solver = round->solver;

    if (!solver)
        return;
    array_free(&solver->finds);
    free(solver);
}

const struct stage solve_stage = {"solve", .run = run_solve, .close = close_solve};

/* The comparison-solving stage: which entries get an attempt, and when there is time for one. */
#include "base/clock.h"
#include "fuzz/solve/solver.h"

/* The stage may start with its share of this much time, which the campaign has yet to spend. */
#define ADVANCE_US 10000000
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

static uint64_t now_us(struct campaign *campaign)
{
    struct solver *solver = campaign->solver;

    if (!campaign->options->repeatable)
        return clock_now_us();
    solver->model_us +=
        (campaign->stats.execs_done - solver->model_execs) * typical_run_us(campaign);
    solver->model_execs = campaign->stats.execs_done;
    return solver->model_us;
}

/* Whether the stage has had less than its share, and would still if `margin_us` less had passed. */
static bool has_time(struct campaign *campaign, uint64_t margin_us)
{
    const struct solver *solver = campaign->solver;
    uint64_t passed_us = now_us(campaign) - solver->start_us + ADVANCE_US - margin_us;

    return solver->spent_us < passed_us * campaign->options->solve_percent / 100;
}

static const struct effort *next_effort(const struct campaign *campaign, const struct entry *entry)
{
    for (const struct effort *effort = efforts; effort < efforts + COUNT_OF(efforts); effort++)
        if (!chronicle_has_stage(&campaign->chronicle, entry->id, effort->name))
            return entry->rounds >= effort->rounds && !entry->retired ? effort : NULL;
    return NULL;
}

static int attempt_entry(struct campaign *campaign, const struct round *round, struct lead lead,
                         const struct effort *effort, struct error *err)
{
    const struct entry *entry = &campaign->queue.entries.items[lead.entry];
    struct assignment assignment = {
        .effort = effort,
        .choice = effort->thorough                 ? CHOOSE_ALL
                  : has_time(campaign, RESERVE_US) ? CHOOSE_OPEN
                                                   : CHOOSE_DUE,
        .near = lead.near,
        .origin = round->origin,
        .scratch = round->scratch,
    };
    struct error unreadable; /* its own turn will report that */
    uint32_t id = entry->id;

    assignment.origin.parent = id;
    assignment.origin.depth = entry->depth + 1;
    if (queue_read(&campaign->queue, lead.entry, &assignment.input, &unreadable))
        return 0;
    executor_allow_for(&campaign->executor, entry->wall_us);
    int failed = solver_attempt(campaign, &assignment, err);
    executor_allow_for(&campaign->executor, campaign->queue.entries.items[round->entry].wall_us);
    if (failed)
        return -1;
    if (campaign->end || campaign->solver->broken)
        return 0;
    return journal_note_stage(campaign->folder, &campaign->chronicle, id, effort->name, err);
}

static int solve_if_due(struct campaign *campaign, const struct round *round, struct lead lead,
                        struct error *err)
{
    const struct effort *effort = next_effort(campaign, &campaign->queue.entries.items[lead.entry]);
    struct solver *solver = campaign->solver;

    if (!effort || campaign->end || solver->broken ||
        !has_time(campaign, effort->thorough ? RESERVE_US : 0))
        return 0;
    uint64_t from_us = now_us(campaign), execs = campaign->stats.execs_done;
    uint64_t earlier_ms = solver->spent_us / 1000;
    int result = attempt_entry(campaign, round, lead, effort, err);
    solver->spent_us += now_us(campaign) - from_us - solver->saving_us;
    solver->saving_us = 0;
    campaign->stats.solve_ms += solver->spent_us / 1000 - earlier_ms;
    campaign->stats.solve_execs += campaign->stats.execs_done - execs;
    return result;
}

static int run_solve(struct campaign *campaign, struct round *round, struct error *err)
{
    if (!campaign->options->solve_percent)
        return 0;
    if (!campaign->solver) {
        campaign->solver = mem_alloc(1, sizeof(struct solver));
        campaign->solver->frontier = frontier_create(runner_edges(campaign->executor.runner));
        campaign->solver->start_us = now_us(campaign);
    }
    struct solver *solver = campaign->solver;

    solver_read_tokens(campaign);
    for (size_t i = 0; i < COUNT_OF(efforts); i++)
        if (solve_if_due(campaign, round, (struct lead){round->entry, 0}, err))
            return -1;
    /* One magic value often guards the next, so its own finds do not wait for their turn. */
    while (solver->finds.count && has_time(campaign, 0))
        if (solve_if_due(campaign, round, solver->finds.items[--solver->finds.count], err))
            return -1;
    return 0;
}

void solve_stage_free(struct solver *solver)
{
    if (!solver)
        return;
    probe_close(solver->probe);
    frontier_free(solver->frontier);
    array_free(&solver->finds);
    free(solver);
}

const struct stage solve_stage = {"solve", .run = run_solve};

#include "fuzz/stages/round.h"

#include <string.h>

#include "fuzz/stages/mending.h"
#include "fuzz/stages/messages.h"

static const struct stage *const stages[] = {&study_stage,  &solve_stage,  &trim_stage,
                                             &bounds_stage, &custom_stage, &messages_stage,
                                             &havoc_stage,  &splice_stage};

static int set_energy(struct round *round, struct error *err)
{
    struct metered_runner *runner = round->evaluator->runner;
    struct corpus *corpus = round->evaluator->corpus;
    struct run run = {0};

    if (power_needs_hits(&corpus->power) &&
        metered_run(runner, mutators_for_target(runner->mutators, round->input),
                    runner->patience_ms, &run, err))
        return -1;
    round->runs = power_runs(&corpus->power, corpus_entry(corpus, round->entry), run.hits);
    return 0;
}

static int run_stages(struct round *round, struct error *err)
{
    struct output *output = round->evaluator->runner->output;
    uint32_t id = round->origin.parent;

    for (size_t i = 0; i < COUNT_OF(stages) && !stage_is_cancelled(round); i++) {
        const struct stage *stage = stages[i];
        if ((stage->once && journal_has_stage(&output->journal, id, stage->name)) ||
            (round->options->only_custom_mutators && !stage->with_only_custom))
            continue;
        round->origin.op = stage->name;
        round->stage_start_us = round->evaluator->runner->spent_us;
        stats_set_text(output->stats.stage, stage->name);
        if (stage->run(round, err))
            return -1;
        if (stage->once && !stage_is_cancelled(round) &&
            output_note_stage(output, id, stage->name, err))
            return -1;
    }
    return 0;
}

static void open_round(struct round *round)
{
    round->scratch = mem_alloc(MAX_INPUT_SIZE, 1);
    round->input.data = mem_alloc(MAX_INPUT_SIZE, 1);
    round->probing.evaluator = round->evaluator;
    round->probing.frontier = frontier_create(runner_edges(round->evaluator->runner->inner), 0);
    round->mending = mending_open(round);
}

int round_run(struct round *round, entry_id index, struct error *err)
{
    struct metered_runner *runner = round->evaluator->runner;
    struct corpus *corpus = round->evaluator->corpus;
    struct output *output = round->evaluator->runner->output;
    struct entry *entry = corpus_entry(corpus, index);
    uint64_t start_us = runner->spent_us;
    struct bytes input;

    if (queue_read(&corpus->queue, index, &input, err)) {
        listener_say(output->listener, SEVERITY_WARNING, "an entry is set aside: %s", err->cause);
        entry->retired = true;
        schedule_retire(corpus->schedule, index);
        return 0;
    }
    metered_allow_for(runner, entry->wall_us);
    if (!round->scratch)
        open_round(round);
    round->entry = index;
    round->input.size = input.size;
    memcpy(round->input.data, input.data, input.size);
    struct input_layout layout = mending_layout(round->mending, index);
    layout_copy(&round->layout, &layout);
    round->origin = (struct origin){.parent = entry->id,
                                    .donor = ID_NONE,
                                    .depth = entry->depth + 1,
                                    .favour = schedule_favour(corpus->schedule, index)};
    bool is_wanted = queue_is_wanted(&corpus->queue, index);
    if (is_wanted && (set_energy(round, err) || run_stages(round, err)))
        return -1;
    /* Custom mutators may leave a round without any run. */
    if (runner->spent_us == start_us) {
        schedule_finish(corpus->schedule, index);
        schedule_charge(corpus->schedule, round->evaluator->progress->culling,
                        corpus_typical_run_us(corpus));
        return mutators_check(runner->mutators, err)
                   ? -1
                   : progress_step(round->evaluator->progress, err);
    }
    if (stage_is_cancelled(round))
        return 0;

    entry = corpus_entry(corpus, index);
    schedule_finish(corpus->schedule, index);
    schedule_charge(corpus->schedule, round->evaluator->progress->culling,
                    runner->spent_us - start_us);
    return journal_note_rounds(output->folder, entry->id, ++entry->rounds, round->origin.favour,
                               output_age_ms(output), err);
}

void round_free(struct round *round)
{
    for (size_t i = 0; i < COUNT_OF(stages); i++)
        if (stages[i]->close)
            stages[i]->close(round);
    mending_close(round->mending);
    frontier_free(round->probing.frontier);
    layout_free(&round->layout);
    layout_free(&round->scratch_layout);
    free(round->scratch);
    free(round->input.data);
}

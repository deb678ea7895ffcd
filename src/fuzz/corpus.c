#include "fuzz/corpus.h"

static struct weights weigh(void *context, edge_id edge)
{
    struct corpus *corpus = context;
    struct weights weights = edge_table_get(corpus->table, edge)->weights;

    reach_add(&corpus->reach, corpus->table, edge);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (weights.of[metric] <= corpus->options->thresholds.of[metric])
            weights.of[metric] = 0;
    return weights;
}

void corpus_free(struct corpus *corpus)
{
    schedule_free(corpus->schedule);
    coverage_free(&corpus->coverage);
    power_free(&corpus->power);
    reach_free(&corpus->reach);
    focus_free(&corpus->focus);
    queue_free(&corpus->queue);
}

void corpus_forget(struct corpus *corpus)
{
    const struct campaign_options *options = corpus->options;

    schedule_free(corpus->schedule);
    coverage_free(&corpus->coverage);
    power_free(&corpus->power);
    map_free(&corpus->reach.blocks);
    corpus->schedule = schedule_create(options->accounting, options->policy, weigh, corpus);
    corpus->coverage = (struct coverage){0};
    corpus->power = (struct power){.schedule = options->power};
}

void corpus_enrol(struct corpus *corpus, entry_id index, const struct hits *hits)
{
    static const struct hits none;
    struct entry *entry = corpus_entry(corpus, index);

    entry->retired = !hits;
    hits = hits ? hits : &none;
    entry->n_edges = (uint32_t)hits->n_touched;
    coverage_add(&corpus->coverage, hits);
    schedule_add(corpus->schedule, entry_cost(entry), hits);
    focus_enrol(&corpus->focus, index, hits);
    corpus->max_depth = MAX(corpus->max_depth, entry->depth);
    if (entry->retired)
        schedule_retire(corpus->schedule, index);
    else
        power_add_entry(&corpus->power, entry, hits);
    if (entry->rounds > 0)
        schedule_finish(corpus->schedule, index);
}

void corpus_note_libipt(struct corpus *corpus, entry_id index, bool is_seen)
{
    corpus_entry(corpus, index)->seen_by_libipt = is_seen;
    if (!is_seen)
        corpus->first_unseen = MIN(corpus->first_unseen, index);
}

bool corpus_sets_record(const struct corpus *corpus, const struct hits *hits)
{
    return corpus->options->keep_records && schedule_sets_record(corpus->schedule, hits);
}

uint64_t corpus_typical_run_us(const struct corpus *corpus)
{
    return MAX(corpus->power.total_run_us / MAX(corpus->power.n_entries, 1), 1);
}

#include "triage/distil.h"

struct taken {
    edge_id edge;
    uint32_t count;
};

struct distilled_input {
    size_t size, n_taken;
    struct taken *taken;
    size_t gain; /* no fewer than the edges that choosing it would settle */
};

struct distilled_edge {
    uint32_t needed;        /* the count that keeps it; 0 if no input takes it */
    uint32_t n_supervisors; /* among the chosen */
};

void distillery_free(struct distillery *distillery)
{
    for (size_t i = 0; i < distillery->inputs.count; i++)
        free(distillery->inputs.items[i].taken);
    array_free(&distillery->inputs);
    array_free(&distillery->edges);
}

void distillery_add(struct distillery *distillery, size_t size, const struct hits *hits)
{
    struct distilled_input input = {size, hits->n_touched,
                                    mem_alloc(hits->n_touched + 1, sizeof(struct taken)),
                                    hits->n_touched};

    for (size_t i = 0; i < hits->n_touched; i++) {
        edge_id edge = hits->touched[i];
        input.taken[i] = (struct taken){edge, hits->count[edge]};
        array_reserve(&distillery->edges, (size_t)edge + 1);
        distillery->edges.count = MAX(distillery->edges.count, (size_t)edge + 1);
        uint32_t *needed = &distillery->edges.items[edge].needed;
        *needed = MAX(*needed, hits->count[edge]);
    }
    array_push(&distillery->inputs, input);
}

/* How many of the edges that the input keeps have just so many supervisors. */
static size_t count_kept(const struct distillery *distillery, const struct distilled_input *input,
                         uint32_t n_supervisors)
{
    size_t count = 0;

    for (const struct taken *taken = input->taken; taken < input->taken + input->n_taken; taken++) {
        const struct distilled_edge *edge = &distillery->edges.items[taken->edge];
        count += taken->count >= edge->needed && edge->n_supervisors == n_supervisors;
    }
    return count;
}

static void change_supervisors(struct distillery *distillery, const struct distilled_input *input,
                               int change)
{
    for (const struct taken *taken = input->taken; taken < input->taken + input->n_taken; taken++) {
        struct distilled_edge *edge = &distillery->edges.items[taken->edge];
        if (taken->count >= edge->needed)
            edge->n_supervisors += (uint32_t)change;
    }
}

/* The input that settles most edges, and of those the smallest; or NULL. Gains only ever fall. */
static struct distilled_input *find_best(struct distillery *distillery)
{
    struct distilled_input *first = distillery->inputs.items, *best = NULL;

    for (struct distilled_input *input = first; input < first + distillery->inputs.count; input++) {
        size_t least = best ? best->gain + (input->size >= best->size) : 1;
        if (input->gain >= least)
            input->gain = count_kept(distillery, input, 0);
        if (input->gain >= least)
            best = input;
    }
    return best;
}

bool *distillery_choose(struct distillery *distillery,
                        bool (*is_sensitive)(void *context, edge_id edge), void *context)
{
    bool *chosen = mem_alloc(distillery->inputs.count + 1, sizeof(*chosen));
    ARRAY(size_t) order = {0};

    for (edge_id id = 0; id < distillery->edges.count; id++) {
        struct distilled_edge *edge = &distillery->edges.items[id];
        if (!edge->needed)
            continue;
        distillery->n_edges++;
        if (is_sensitive(context, id))
            distillery->n_records++;
        else
            edge->needed = 1;
    }
    for (struct distilled_input *best; (best = find_best(distillery));) {
        change_supervisors(distillery, best, 1);
        array_push(&order, (size_t)(best - distillery->inputs.items));
    }
    /* Later choices may have made an early one needless. */
    for (size_t i = 0; i < order.count; i++) {
        const struct distilled_input *input = &distillery->inputs.items[order.items[i]];
        chosen[order.items[i]] = count_kept(distillery, input, 1) > 0;
        if (!chosen[order.items[i]])
            change_supervisors(distillery, input, -1);
    }
    array_free(&order);
    return chosen;
}

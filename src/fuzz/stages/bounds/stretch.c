/*
 * Hit counts above 128 are all alike to the queue, so nothing leads havoc to the thousands of turns
 * that fill a buffer, or of calls that fill the stack. This goes there in a few steps.
 */
#include <string.h>

#include "fuzz/stages/bounds/bounds.h"
#include "fuzz/stages/bounds/recursion.h"

/* An edge that runs less often is not yet known to follow the input. */
#define LEAST_HITS 4
#define MAX_TURNS 6
#define DONE UINT8_MAX
#define MAX_PERIOD 64
#define MAX_SEARCHED 8192
#define MAX_SPANS 12
#define FIRST_COPIES 32
#define GROWTH 6

struct span {
    size_t at, size, repeated; /* so many bytes after it repeat it already */
};

struct stretch {
    struct tries *tries;
    const struct traced_entry *entry;
    stretch_turns *turns;
    ARRAY(edge_id) aims;
    struct map recursive; /* the edges that are */
};

static void choose_aims(struct stretch *stretch)
{
    struct edge_table *table = stretch->tries->round->evaluator->corpus->table;
    const struct hits *path = &stretch->entry->path;
    uint8_t *turns = array_reserve(stretch->turns, path->capacity);

    recursion_find(table, path, LEAST_HITS, &stretch->recursive);
    for (size_t i = 0; i < path->n_touched; i++) {
        edge_id id = path->touched[i];
        /* Each further turn needs twice the hits. */
        if (turns[id] < MAX_TURNS && path->count[id] >= (uint32_t)LEAST_HITS << turns[id] &&
            (edge_table_get(table, id)->weights.of[METRIC_LOOP] ||
             map_get(&stretch->recursive, id) != MAP_NONE)) {
            array_push(&stretch->aims, id);
            turns[id]++;
        }
    }
}

static bool overlap(const struct span *a, const struct span *b)
{
    return a->at < b->at + b->size + b->repeated && b->at < a->at + a->size + a->repeated;
}

/* Keeps those with the most copies. A multiple of a period adds nothing. */
static void keep(struct span spans[MAX_SPANS], size_t *count, struct span span)
{
    size_t place = *count;

    for (size_t i = 0; i < *count; i++)
        if (overlap(&spans[i], &span) && span.size % spans[i].size == 0 &&
            span.repeated <= spans[i].repeated)
            return;
    while (place > 0 && spans[place - 1].repeated < span.repeated)
        place--;
    if (place == MAX_SPANS / 2)
        return;
    *count = MIN(*count + 1, MAX_SPANS / 2);
    memmove(&spans[place + 1], &spans[place], (*count - 1 - place) * sizeof(span));
    spans[place] = span;
}

/* What havoc has repeated comes first, and then pieces at random. */
static void list_spans(struct bytes input, struct rng *rng, struct span spans[MAX_SPANS])
{
    size_t count = 0, size = MIN(input.size, MAX_SEARCHED);

    for (size_t period = 1; period <= MAX_PERIOD; period++) {
        for (size_t at = 0, end; at + period < size; at = end + 1) {
            for (end = at; end + period < size && input.data[end] == input.data[end + period];)
                end++;
            if (end - at >= MAX(period, 3))
                keep(spans, &count, (struct span){at, period, end - at});
        }
    }
    for (; count < MAX_SPANS; count++) {
        size_t most = (size_t)1 << rng_below(rng, 6);
        spans[count].size = 1 + rng_below(rng, MIN(input.size, most));
        spans[count].at = rng_below(rng, input.size - spans[count].size + 1);
    }
}

static bool run_stretched(struct stretch *stretch, struct span span, size_t copies)
{
    struct round *round = stretch->tries->round;
    struct bytes input = stretch->entry->input;
    size_t end = span.at + span.size, added = copies * span.size;

    memcpy(round->scratch, input.data, end);
    for (size_t at = end; at < end + added; at += span.size)
        memcpy(round->scratch + at, input.data + span.at, span.size);
    memcpy(round->scratch + end + added, input.data + end, input.size - end);
    layout_copy(&round->scratch_layout, stretch->entry->layout);
    layout_edit(&round->scratch_layout, end, 0, added);
    return tries_run(stretch->tries, (struct bytes){round->scratch, input.size + added},
                     &round->scratch_layout);
}

/*
 * Whether one of the aims has run about once more for each copy. Those that have are done with. A
 * loop that has taken long has most likely filled no buffer, but a stack does take long to fill.
 */
static bool is_worth_more(struct stretch *stretch, size_t copies)
{
    struct tries *tries = stretch->tries;
    bool is_quick = tries->run_us * GROWTH < tries->round->evaluator->runner->timeout_ms * 500ULL;
    bool any = false;

    for (size_t i = 0; i < stretch->aims.count; i++) {
        edge_id id = stretch->aims.items[i];
        if (hits_on(&tries->hits, id) >= stretch->entry->path.count[id] + copies / 2) {
            stretch->turns->items[id] = DONE;
            any |=
                (is_quick && copies <= UINT16_MAX) || map_get(&stretch->recursive, id) != MAP_NONE;
        }
    }
    return any;
}

static void drop_finished_aims(struct stretch *stretch)
{
    size_t kept = 0;

    for (size_t i = 0; i < stretch->aims.count; i++)
        if (stretch->turns->items[stretch->aims.items[i]] != DONE)
            stretch->aims.items[kept++] = stretch->aims.items[i];
    stretch->aims.count = kept;
}

void stretch_try(struct tries *tries, stretch_turns *turns, const struct traced_entry *entry)
{
    struct stretch stretch = {tries, entry, .turns = turns};
    size_t room = tries->round->options->max_size - entry->input.size;
    struct span spans[MAX_SPANS];

    choose_aims(&stretch);
    if (stretch.aims.count)
        list_spans(entry->input, tries->round->rng, spans);
    for (size_t i = 0; i < MAX_SPANS && stretch.aims.count; i++) {
        size_t most = room / spans[i].size, copies = MIN(FIRST_COPIES, most);
        while (copies && run_stretched(&stretch, spans[i], copies) &&
               is_worth_more(&stretch, copies))
            copies = copies < most ? MIN(copies * GROWTH, most) : 0;
        drop_finished_aims(&stretch);
    }
    array_free(&stretch.aims);
    map_free(&stretch.recursive);
}

#include "fuzz/stages/bounds/levers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/search.h"
#include "fuzz/mutate/mutate.h"

/* Loop counters pass through these, and so meet bytes all over the input by chance. */
#define SMALL_NUMBER 4
#define PROOF_WEIGHT 4
#define MAX_OPERANDS 3

static const double weights[] = {[SITE_SIZE] = 3,
                                 [SITE_LOOP_BOUND] = 2,
                                 [SITE_INDEX] = 1,
                                 [SITE_FACTORS] = 2,
                                 [SITE_DIVISOR] = 4};

struct search {
    const struct input_view *view;
    lever_list *levers;
    bool is_text;
    struct map by_place, seen;
};

static size_t operands_of(const struct probe_point *point, const struct probe_reading *reading,
                          uint64_t out[MAX_OPERANDS])
{
    memset(out, 0, MAX_OPERANDS * sizeof(*out));
    if (point->kind == PROBE_SIZES) {
        memcpy(out, reading->data[0], reading->size[0]);
        return MAX_OPERANDS;
    }
    for (int side = 0; side < 2; side++)
        memcpy(&out[side], reading->data[side], MIN(reading->size[side], sizeof(*out)));
    return point->operands[1].kind == OPERAND_IMMEDIATE ? 1 : 2;
}

static struct lever *lever_at(struct search *search, const struct number_source *source)
{
    uint64_t key =
        (uint64_t)source->at << 24 | source->size << 16 | source->radix << 8 | source->big_endian;

    if (map_get(&search->by_place, key) == MAP_NONE) {
        map_put(&search->by_place, key, (uint32_t)search->levers->count);
        array_push(search->levers, (struct lever){.source = *source});
    }
    return &search->levers->items[map_get(&search->by_place, key)];
}

static void trace_back(struct search *search, const site_list *sinks, uint32_t sink,
                       const struct number_goal *goal, uint64_t factor)
{
    struct number_source sources[MAX_NUMBER_SOURCES];
    enum site_kind kind = sinks->items[sink].kind;
    bool is_proven = goal->have[0] != goal->have[1];
    uint64_t key = hash_mix(hash_mix(goal->have[0]) + goal->have[1]) + sink;

    if ((!is_proven && !goal->have[0]) || map_get(&search->seen, key) != MAP_NONE)
        return;
    map_put(&search->seen, key, 0);
    size_t count = match_list_fields(search->view, goal, sources);
    count = match_list_numerals(search->view, goal, sources, count);
    for (size_t i = 0; i < count; i++) {
        /* Every character indexes some table, and havoc soon tries all values of one. */
        if (search->is_text && !sources[i].radix && sources[i].size == 1)
            continue;
        struct lever *lever = lever_at(search, &sources[i]);
        double score = weights[kind] * MIN(sources[i].size, 4) / (double)count *
                       (is_proven                      ? PROOF_WEIGHT
                        : goal->have[0] < SMALL_NUMBER ? 0.25
                                                       : 1);
        lever->score += score;
        lever->factor = MAX(lever->factor, factor);
        lever->counts_bytes |= kind == SITE_SIZE || kind == SITE_LOOP_BOUND;
        if (score > lever->best_score) {
            lever->best_score = score;
            lever->sink = sink;
            lever->source.zero = sources[i].zero;
        }
    }
}

static int by_score(const void *left, const void *right)
{
    const struct lever *a = left, *b = right;

    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return a->source.at != b->source.at ? compare_u64(a->source.at, b->source.at)
                                        : compare_u64(a->source.size, b->source.size);
}

void levers_find(const struct input_view *view, const site_list *sinks,
                 const struct probe_log logs[2], lever_list *out)
{
    struct search search = {
        view, out,
        .is_text = mutate_looks_like_text((struct bytes){(uint8_t *)view->twins[0], view->size})};
    struct map twins = {0};

    for (uint32_t i = 0; i < logs[1].readings.count; i++)
        map_put(&twins, probe_hit_key(&logs[1].readings.items[i]), i);
    for (size_t i = 0; i < logs[0].readings.count; i++) {
        const struct probe_reading *reading = &logs[0].readings.items[i];
        const struct compare_site *sink = &sinks->items[reading->point];
        uint32_t twin = map_get(&twins, probe_hit_key(reading));
        uint64_t plain[MAX_OPERANDS], coloured[MAX_OPERANDS];
        size_t count = operands_of(&sink->point, reading, plain);
        operands_of(&sink->point, twin == MAP_NONE ? reading : &logs[1].readings.items[twin],
                    coloured);
        for (size_t n = 0; n < count; n++)
            trace_back(&search, sinks, reading->point,
                       &(struct number_goal){{plain[n], coloured[n]}, .width = sink->point.width},
                       sink->kind == SITE_FACTORS ? plain[!n] : 0);
    }
    sort_array(out, by_score);
    map_free(&twins);
    map_free(&search.by_place);
    map_free(&search.seen);
}

struct patch lever_patch(const struct lever *lever, const uint8_t *input, uint64_t value)
{
    const struct number_source *source = &lever->source;
    struct patch patch = {PATCH_REPLACE, source->at, source->size, .size = source->size};

    if (source->radix)
        patch.size = (uint8_t)snprintf((char *)patch.data, sizeof(patch.data),
                                       source->radix == 10   ? "%0*" PRId64
                                       : source->radix == 16 ? "%0*" PRIx64
                                                             : "%0*" PRIo64,
                                       input[source->at] == '0' ? source->size : 1, value);
    for (unsigned i = 0; !source->radix && i < source->size; i++)
        patch.data[source->big_endian ? source->size - 1 - i : i] = (uint8_t)(value >> 8 * i);
    return patch;
}

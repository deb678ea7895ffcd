#include <ctype.h>
#include <string.h>

#include "fuzz/stages/solver/match.h"

#define MAX_PLACES 32
/* So many equal bytes are no chance, even if colouring has not changed them. */
#define CONVINCING_MATCH 3

void match_propose(const struct matcher *matcher, enum patch_kind kind, size_t at, size_t removed,
                   struct bytes data, enum patch_rank class, unsigned rank)
{
    struct patch patch = matcher->model;

    patch.kind = kind;
    patch.at = (uint32_t)at;
    patch.removed = (uint32_t)removed;
    patch.rank += class + rank;
    patch.is_best = rank == 0 && class == RANK_PROVEN && kind == PATCH_REPLACE;
    patch.is_last &= class == RANK_PROVEN;
    if (patch.is_best && data.size > 1)
        *matcher->last_source = patch.at;
    patch.size = (uint8_t)data.size;
    if (data.size)
        memcpy(patch.data, data.data, data.size);
    patches_add(matcher->patches,
                (struct bytes){(uint8_t *)matcher->view->twins[0], matcher->view->size}, patch);
}

/* A program may change the case of a word before it compares. */
static size_t common_size(const struct input_view *view, int twin, size_t at, struct bytes have)
{
    size_t size = 0;

    while (size < have.size && at + size < view->size &&
           tolower(view->twins[twin][at + size]) == tolower(have.data[size]))
        size++;
    return size;
}

/* The places where most of the operand is found. */
struct places {
    uint32_t list[MAX_PLACES];
    size_t count, score;
};

static void find_places(const struct input_view *view, uint8_t first, const struct bytes_goal *goal,
                        struct places *places)
{
    size_t count = 0;
    const uint32_t *offsets = view_offsets(view, RELATION_SAME, 0, first, 0, &count);

    for (size_t i = 0; i < count; i++) {
        size_t plain = common_size(view, 0, offsets[i], goal->have[0]);
        if (!plain && (goal->have[0].size || isgraph(view->twins[0][offsets[i]])))
            continue;
        size_t score = plain + common_size(view, 1, offsets[i], goal->have[1]);
        if (score > places->score)
            *places = (struct places){.score = score};
        if (score == places->score && places->count < MAX_PLACES)
            places->list[places->count++] = offsets[i];
    }
}

static void propose_string(const struct matcher *matcher, size_t at, const struct bytes_goal *goal,
                           enum patch_rank class, unsigned rank)
{
    size_t size = goal->wanted.size, old_size = common_size(matcher->view, 0, at, goal->have[0]);
    uint8_t ended[PROBE_MAX_BYTES + 1];

    /* The old word's delimiter is kept, or else the rest of the input stays in its place. */
    match_propose(matcher, PATCH_REPLACE, at, old_size, goal->wanted, class, rank);
    memcpy(ended, goal->wanted.data, size);
    ended[size] = '\0';
    match_propose(matcher, PATCH_REPLACE, at, size + 1, (struct bytes){ended, size + 1}, class,
                  rank + 2);
    match_propose(matcher, PATCH_REPLACE, at, size, goal->wanted, class, rank);
    if (matcher->guesses || old_size == PROBE_MAX_BYTES) {
        ended[size] = '\n';
        match_propose(matcher, PATCH_REPLACE, at, size + 1, (struct bytes){ended, size + 1}, class,
                      rank + 6);
        match_propose(matcher, PATCH_FINISH, at, size, goal->wanted, class, rank + 6);
    }
}

bool match_bytes(const struct matcher *matcher, const struct bytes_goal *goal)
{
    const struct bytes *have = goal->have;
    struct places places = {.count = 0};

    if (!have[1].size || !goal->wanted.size)
        return false;
    uint8_t first = have[1].data[0];
    find_places(matcher->view, first, goal, &places);
    if (isalpha(first))
        find_places(matcher->view, first ^ ('a' ^ 'A'), goal, &places);

    size_t shown = MIN((places.score + 1) / 2, MIN(have[0].size, have[1].size));
    bool proven = !have[0].size || memcmp(have[0].data, have[1].data, shown) != 0;
    if (places.score < MIN(have[0].size, CONVINCING_MATCH) + MIN(have[1].size, CONVINCING_MATCH))
        return false;
    for (unsigned i = 0; i < MIN(places.count, matcher->max_rivals); i++) {
        enum patch_rank class = proven ? RANK_PROVEN : RANK_UNPROVEN;
        if (goal->is_string)
            propose_string(matcher, places.list[i], goal, class, i);
        else
            match_propose(matcher, PATCH_REPLACE, places.list[i], goal->wanted.size, goal->wanted,
                          class, i);
    }
    return places.count > 0;
}

/* Of the offsets that hold this byte in both twins, the nearest to `near`; or UINT32_MAX. */
static uint32_t source_of(const struct input_view *view, uint8_t plain, uint8_t coloured,
                          uint32_t near)
{
    size_t count = 0;
    const uint32_t *offsets = view_offsets(view, RELATION_SAME, plain, coloured, near, &count);
    uint32_t best = UINT32_MAX;

    for (size_t i = 0; i < count && (plain || coloured); i++)
        if (view->twins[0][offsets[i]] == plain &&
            labs((long)offsets[i] - near) <= labs((long)best - near))
            best = offsets[i];
    return best;
}

bool match_scattered(const struct matcher *matcher, const struct bytes_goal *goal)
{
    const struct input_view *view = matcher->view;
    uint32_t sources[PROBE_MAX_BYTES], low = UINT32_MAX, high = 0, near = *matcher->last_source;
    uint8_t values[PROBE_MAX_BYTES], span[PROBE_MAX_BYTES];
    size_t count = 0;

    if (goal->have[0].size < goal->wanted.size || goal->have[1].size < goal->wanted.size ||
        memcmp(goal->have[0].data, goal->have[1].data, goal->wanted.size) == 0)
        return false;
    for (size_t i = 0; i < goal->wanted.size; i++) {
        if (goal->have[0].data[i] == goal->wanted.data[i])
            continue;
        near = source_of(view, goal->have[0].data[i], goal->have[1].data[i], near);
        if (near == UINT32_MAX)
            return false;
        low = MIN(low, near);
        high = MAX(high, near);
        values[count] = goal->wanted.data[i];
        sources[count++] = near;
    }
    if (count == 0)
        return false;
    if (high - low >= sizeof(span)) { /* each is then a patch of its own, to be combined */
        for (size_t i = 0; i < count; i++)
            match_propose(matcher, PATCH_REPLACE, sources[i], 1, (struct bytes){&values[i], 1},
                          RANK_PROVEN, 0);
        return true;
    }
    memcpy(span, view->twins[0] + low, high - low + 1);
    for (size_t i = 0; i < count; i++)
        span[sources[i] - low] = values[i];
    match_propose(matcher, PATCH_REPLACE, low, high - low + 1, (struct bytes){span, high - low + 1},
                  RANK_PROVEN, 0);
    return true;
}

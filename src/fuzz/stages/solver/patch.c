#include "fuzz/stages/solver/patch.h"

#include <string.h>

#include "base/hash.h"

/* Far more than any attempt has the runs for. */
#define MAX_PATCHES 65536
/* Part of a string, a word and a line. */
#define FILLER 'A'

void patches_clear(struct patches *patches)
{
    patches->list.count = 0;
    map_free(&patches->known);
}

void patches_free(struct patches *patches)
{
    array_free(&patches->list);
    map_free(&patches->known);
}

/* Equal for two overwrites that change the same bytes; 0 if nothing changes. */
static uint64_t effect_of(const struct patch *patch, struct bytes input)
{
    size_t first = 0, end = patch->size;

    if (patch->kind != PATCH_REPLACE || patch->removed != patch->size ||
        patch->at + patch->size > input.size)
        return hash_bytes(patch->data, patch->size) ^
               hash_mix((uint64_t)patch->at << 32 | (patch->removed + 1) << 2 | patch->kind);
    while (first < end && patch->data[first] == input.data[patch->at + first])
        first++;
    while (first < end && patch->data[end - 1] == input.data[patch->at + end - 1])
        end--;
    return first == end ? 0 : hash_bytes(patch->data + first, end - first) + patch->at + first;
}

void patches_add(struct patches *patches, struct bytes input, struct patch patch)
{
    uint64_t effect = effect_of(&patch, input);
    /* Each group needs its own copy of a piece that it is to be combined from. */
    uint64_t key = effect + (patch.is_best ? hash_mix(patch.group) : 0);
    uint32_t index = map_get(&patches->known, key);

    if (index != MAP_NONE) {
        struct patch *old = &patches->list.items[index];
        bool is_best = old->is_best || patch.is_best, is_last = old->is_last || patch.is_last;
        bool optional = old->optional && patch.optional;
        if (patch.rank < old->rank)
            *old = patch;
        old->is_best = is_best;
        old->is_last = is_last;
        old->optional = optional;
    } else if (effect && patches->list.count < MAX_PATCHES) {
        map_put(&patches->known, key, (uint32_t)patches->list.count);
        array_push(&patches->list, patch);
    }
}

/* The order is total, so that a campaign with a given seed repeats itself. */
static int by_rank(const void *left, const void *right)
{
    const struct patch *a = left, *b = right;
    const uint32_t keys[2][6] = {{a->rank, a->at, a->kind, a->removed, a->size, a->site},
                                 {b->rank, b->at, b->kind, b->removed, b->size, b->site}};

    for (size_t i = 0; i < COUNT_OF(keys[0]); i++)
        if (keys[0][i] != keys[1][i])
            return keys[0][i] < keys[1][i] ? -1 : 1;
    return memcmp(a->data, b->data, a->size);
}

void patches_sort(struct patches *patches)
{
    if (patches->list.count)
        qsort(patches->list.items, patches->list.count, sizeof(struct patch), by_rank);
    map_free(&patches->known);
}

static int from_the_back(const void *left, const void *right)
{
    const struct patch *a = left, *b = right;

    return (a->at < b->at) - (a->at > b->at);
}

void patches_order_for_applying(struct patch *patches, size_t count)
{
    qsort(patches, count, sizeof(*patches), from_the_back);
}

bool patch_apply(const struct patch *patch, struct bytes *input, size_t *used, size_t max_size)
{
    if (patch->kind == PATCH_RESIZE) {
        if (patch->at > max_size)
            return false;
        if (patch->at > *used)
            memset(input->data + *used, FILLER, patch->at - *used);
        input->size = *used = patch->at;
        return true;
    }
    if (patch->at > input->size)
        return false;
    size_t old_end = MIN((size_t)patch->at + patch->removed, input->size);
    size_t new_end = (size_t)patch->at + patch->size;
    size_t tail = patch->kind == PATCH_FINISH ? 0 : input->size - old_end;
    size_t used_tail = MIN(tail, *used - MIN(*used, old_end));
    if (new_end + used_tail > max_size)
        return false;
    tail = MIN(tail, max_size - new_end);
    memmove(input->data + new_end, input->data + old_end, tail);
    memcpy(input->data + patch->at, patch->data, patch->size);
    input->size = new_end + tail;
    *used = new_end + used_tail;
    return true;
}

/* Moves the fields of an input of `used` bytes as the patch is about to move the bytes. */
static void follow(const struct patch *patch, size_t used, struct input_layout *layout)
{
    size_t at = MIN(patch->at, used), rest = used - at;

    layout_edit(layout, at, patch->kind == PATCH_REPLACE ? MIN(patch->removed, rest) : rest,
                patch->at - at + patch->size);
}

bool patches_apply(const struct patch *patches, size_t count, struct bytes *input, size_t *used,
                   size_t max_size, struct input_layout *layout)
{
    for (size_t i = 0; i < count; i++) {
        follow(&patches[i], *used, layout);
        if (!patch_apply(&patches[i], input, used, max_size))
            return false;
    }
    return true;
}

bool patches_clash(const struct patch *a, const struct patch *b)
{
    uint32_t start = MAX(a->at, b->at);
    uint32_t end = MIN(a->at + MAX(a->removed, 1), b->at + MAX(b->removed, 1));

    return start < end &&
           (a->removed != a->size || b->removed != b->size ||
            memcmp(a->data + start - a->at, b->data + start - b->at, end - start) != 0);
}

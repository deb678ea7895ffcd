#include "fuzz/mutate/messages.h"

#include <string.h>

#include "target/socket/dialogue.h"

#define HAVOC_PERCENT 75
#define REARRANGE_PERCENT 40
#define MAX_REARRANGEMENTS 3

struct messages {
    struct bytes of[MAX_MESSAGES];
    size_t count;
};

enum rearrangement {
    DROP,
    REPEAT,
    SWAP,
    SPLIT,
    BORROW,
    REPLACE,
};
#define REARRANGEMENT_COUNT 6

static void split_up(struct bytes input, struct messages *out)
{
    out->count = 0;
    while (out->count < MAX_MESSAGES && dialogue_next(&input, &out->of[out->count]))
        out->count++;
}

static void insert(struct messages *list, size_t at, struct bytes message)
{
    if (list->count == MAX_MESSAGES)
        return;
    memmove(&list->of[at + 1], &list->of[at], (list->count++ - at) * sizeof(*list->of));
    list->of[at] = message;
}

/* After a line if there is one, since most text protocols go by lines. */
static void split_one(struct messages *list, size_t at, struct rng *rng)
{
    struct bytes whole = list->of[at];
    size_t cut = rng_below(rng, whole.size);
    const uint8_t *line_end = memchr(whole.data + cut, '\n', whole.size - 1 - cut);

    cut = line_end ? (size_t)(line_end + 1 - whole.data) : cut;
    if (cut == 0 || list->count == MAX_MESSAGES)
        return;
    list->of[at].size = cut;
    insert(list, at + 1, (struct bytes){whole.data + cut, whole.size - cut});
}

static void rearrange(struct messages *list, const struct messages *donor, struct rng *rng)
{
    size_t at = rng_below(rng, list->count), other = rng_below(rng, list->count);
    struct bytes here = list->of[at],
                 borrowed = donor->count ? donor->of[rng_below(rng, donor->count)] : here;

    switch ((enum rearrangement)rng_below(rng, REARRANGEMENT_COUNT)) {
    case DROP:
        if (list->count > 1)
            memmove(&list->of[at], &list->of[at + 1], (--list->count - at) * sizeof(*list->of));
        break;
    case REPEAT:
        insert(list, other + 1, here);
        break;
    case SWAP:
        list->of[at] = list->of[other];
        list->of[other] = here;
        break;
    case SPLIT:
        split_one(list, at, rng);
        break;
    case BORROW:
        insert(list, rng_below(rng, list->count + 1), borrowed);
        break;
    case REPLACE:
        list->of[at] = borrowed;
        break;
    }
}

static void append(struct mutation *mutation, const void *data, size_t size)
{
    size = MIN(size, mutation->max_size - mutation->size);
    memcpy(mutation->data + mutation->size, data, size);
    mutation->size += size;
}

static void join(struct mutation *mutation, const struct messages *list)
{
    static const char marker[] = DIALOGUE_MARKER "\n";

    mutation->size = 0;
    for (size_t i = 0;
         i < list->count && (i == 0 || mutation->size + strlen(marker) < mutation->max_size); i++) {
        append(mutation, marker, i ? strlen(marker) : 0);
        append(mutation, list->of[i].data, list->of[i].size);
    }
    while (mutation->size < mutation->min_size)
        mutation->data[mutation->size++] = 0;
}

unsigned mutate_messages(struct mutation *mutation, struct bytes input, uint8_t *spare)
{
    struct rng *rng = mutation->rng;
    struct messages list, donor;
    bool uses_havoc = rng_percent(rng, HAVOC_PERCENT);
    unsigned n_changes = 0;

    split_up(input, &list);
    split_up(mutation->donor, &donor);
    if (list.count == 0)
        list.of[list.count++] = input;
    if (!uses_havoc || rng_percent(rng, REARRANGE_PERCENT))
        n_changes = 1 + (unsigned)rng_below(rng, MAX_REARRANGEMENTS);
    for (unsigned i = 0; i < n_changes; i++)
        rearrange(&list, &donor, rng);
    if (uses_havoc) {
        /* The later of two, since a change to an early one spoils the state that the rest need. */
        size_t first = rng_below(rng, list.count), second = rng_below(rng, list.count);
        struct bytes *chosen = &list.of[MAX(first, second)];
        struct mutation one = *mutation;
        one.data = spare;
        one.min_size = 1;
        one.donor = donor.count ? donor.of[rng_below(rng, donor.count)] : (struct bytes){0};
        mutation_load(&one, *chosen);
        n_changes += mutate_havoc(&one);
        *chosen = (struct bytes){one.data, one.size};
    }
    join(mutation, &list);
    return n_changes;
}

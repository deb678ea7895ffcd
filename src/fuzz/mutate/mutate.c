#include "fuzz/mutate/mutate.h"

#include <ctype.h>
#include <string.h>

/* A stack holds 1, 2, 4, 8 or 16 operators. */
#define STACK_SIZES 5
/* Of the operators, if the input has lengths. */
#define RECORD_PERCENT 6
#define TEXT_SAMPLE 4096
#define TEXT_PERCENT 95

void mutation_load(struct mutation *mutation, struct bytes input)
{
    size_t kept = MIN(input.size, mutation->max_size);

    mutation->size = MAX(kept, mutation->min_size);
    memmove(mutation->data, input.data, kept);
    memset(mutation->data + kept, 0, mutation->size - kept);
}

bool mutation_resize(struct mutation *mutation, size_t at, size_t removed, size_t added)
{
    size_t size = mutation->size - removed + added;

    if (size < mutation->min_size || size > mutation->max_size || removed + added == 0)
        return false;
    memmove(mutation->data + at + added, mutation->data + at + removed,
            mutation->size - at - removed);
    mutation->size = size;
    if (mutation->layout)
        layout_edit(mutation->layout, at, removed, added);
    return true;
}

static unsigned weight_of(const struct mutation *mutation, size_t index)
{
    return mutation->is_text ? havoc_operators[index].text_weight
                             : havoc_operators[index].binary_weight;
}

unsigned mutate_havoc(struct mutation *mutation)
{
    unsigned total_weight = 0;
    unsigned height = 1U << rng_below(mutation->rng, STACK_SIZES);
    bool has_lengths = mutation->scope == MEND_ALL && layout_count(mutation->layout, LAYOUT_LENGTH);

    /* A tall stack would leave nothing of a short input. */
    while (height > 2 && height > mutation->size / 4)
        height /= 2;
    for (size_t i = 0; i < havoc_operator_count; i++)
        total_weight += weight_of(mutation, i);
    /* This ends: an input is never empty, so flipping a bit always applies. */
    for (unsigned applied = 0; applied < height;) {
        if (has_lengths && rng_percent(mutation->rng, RECORD_PERCENT)) {
            applied += mutate_record(mutation);
            continue;
        }
        uint64_t ticket = rng_below(mutation->rng, total_weight);
        size_t index = 0;
        for (; ticket >= weight_of(mutation, index); index++)
            ticket -= weight_of(mutation, index);
        applied += havoc_operators[index].apply(mutation);
    }
    return height;
}

bool mutate_splice(struct mutation *mutation)
{
    const uint8_t *donor = mutation->donor.data;
    size_t size = MIN(mutation->donor.size, mutation->max_size);
    size_t first = 0, end = MIN(mutation->size, size);

    while (first < end && mutation->data[first] == donor[first])
        first++;
    while (end > first && mutation->data[end - 1] == donor[end - 1])
        end--;
    if (end - first < 2 || size < mutation->min_size)
        return false;
    size_t cut = first + 1 + rng_below(mutation->rng, end - first - 1);
    memcpy(mutation->data + cut, donor + cut, size - cut);
    mutation->size = size;
    if (mutation->layout)
        layout_splice(mutation->layout, cut, &mutation->donor_layout);
    return true;
}

bool mutate_looks_like_text(struct bytes input)
{
    size_t sample = MIN(input.size, TEXT_SAMPLE), printable = 0;

    for (size_t i = 0; i < sample; i++)
        printable += isprint(input.data[i]) || isspace(input.data[i]);
    return sample > 0 && printable * 100 >= sample * TEXT_PERCENT;
}

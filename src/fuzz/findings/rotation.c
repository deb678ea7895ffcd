#include "fuzz/findings/rotation.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define LONGEST_BURST 128
/* Bursts start short, so that a slow program soon has had them all. */
#define RUNS_PER_BURST_RUN 1024
/* The costs at which checks become dear and cheap again, and what dear ones may add to a campaign.
 */
#define DEAR_COST 2.0
#define CHEAP_COST 1.7
#define DEAR_OVERHEAD 0.35
#define MOST_COST 50

static const enum variant turns[] = {
    VARIANT_END, VARIANT_PATTERN, VARIANT_END, VARIANT_START,     VARIANT_END, VARIANT_PATTERN,
    VARIANT_END, VARIANT_END,     VARIANT_END, VARIANT_PATTERN,   VARIANT_END, VARIANT_START,
    VARIANT_END, VARIANT_END,     VARIANT_END, VARIANT_UNCHECKED,
};

enum variant rotation_usual(const struct rotation *rotation)
{
    return rotation->is_dear ? VARIANT_UNCHECKED : VARIANT_END;
}

static uint64_t burst_length(const struct rotation *rotation)
{
    uint64_t length = MIN(2 + rotation->n_runs / RUNS_PER_BURST_RUN, LONGEST_BURST);
    uint64_t n_checked = length * (COUNT_OF(turns) - 1);

    if (!rotation->is_dear || turns[rotation->turn] != VARIANT_UNCHECKED)
        return length;
    return (uint64_t)((double)n_checked * ((rotation->cost - 1) / DEAR_OVERHEAD - 1));
}

enum variant rotation_next(struct rotation *rotation)
{
    if (rotation->n_left == 0) {
        rotation->turn = (rotation->turn + 1) % COUNT_OF(turns);
        rotation->n_left = burst_length(rotation);
    }
    rotation->n_runs++;
    rotation->n_left--;
    return turns[rotation->turn] == rotation_usual(rotation) ? VARIANT_USUAL
                                                             : turns[rotation->turn];
}

bool rotation_wants_cost(const struct rotation *rotation)
{
    return rotation->n_left == 0 && turns[rotation->turn] == VARIANT_UNCHECKED;
}

static int compare_costs(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

void rotation_add_cost(struct rotation *rotation, uint64_t checked_us, uint64_t unchecked_us)
{
    double sorted[ROTATION_SAMPLES];

    rotation->costs[rotation->n_costs++ % ROTATION_SAMPLES] =
        (double)checked_us / (double)MAX(unchecked_us, 1);
    if (rotation->n_costs < ROTATION_SAMPLES)
        return;
    memcpy(sorted, rotation->costs, sizeof(sorted));
    qsort(sorted, ROTATION_SAMPLES, sizeof(*sorted), compare_costs);
    rotation->cost = MIN(sorted[ROTATION_SAMPLES / 2], MOST_COST);
    rotation->is_dear = rotation->cost > (rotation->is_dear ? CHEAP_COST : DEAR_COST);
}

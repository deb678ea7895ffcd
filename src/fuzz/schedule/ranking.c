#include "fuzz/schedule/ranking.h"

#include <stdbool.h>

void ranking_free(struct ranking *ranking)
{
    array_free(&ranking->heap);
}

static bool leads(struct rank a, struct rank b)
{
    return a.worth > b.worth || (a.worth == b.worth && a.id < b.id);
}

void ranking_add(struct ranking *ranking, struct rank rank)
{
    size_t at = ranking->heap.count;

    array_push(&ranking->heap, rank);
    struct rank *heap = ranking->heap.items;
    for (; at > 0 && leads(rank, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = rank;
}

uint32_t ranking_leader(const struct ranking *ranking)
{
    return ranking->heap.items[0].id;
}

void ranking_drop_leader(struct ranking *ranking)
{
    struct rank *heap = ranking->heap.items;
    size_t last = --ranking->heap.count, at = 0;

    for (size_t child = 1; child < last; child = 2 * at + 1) {
        child += child + 1 < last && leads(heap[child + 1], heap[child]);
        if (!leads(heap[child], heap[last]))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = heap[last];
}

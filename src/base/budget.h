/*
 * The share of a campaign's time that one kind of side work may take. A share of 1/40 with a head
 * start of 4 s allows 0.1 s at once, and 1.6 s in the first minute.
 */
#ifndef BASE_BUDGET_H
#define BASE_BUDGET_H

#include <stdbool.h>
#include <stdint.h>

struct budget {
    double share;        /* 0 allows nothing, and INFINITY everything */
    uint64_t head_start; /* counts as having passed before the campaign began */
    uint64_t spent;
};

/* `passed` is the campaign's time so far, in the unit of the other two. */
static inline bool budget_allows(const struct budget *budget, uint64_t passed)
{
    return (double)budget->spent < budget->share * (double)(passed + budget->head_start);
}

/* Whether it would, with no head start. Work that can wait asks this, and leaves that to the rest.
 */
static inline bool budget_has_spare(const struct budget *budget, uint64_t passed)
{
    return (double)budget->spent < budget->share * (double)passed;
}

#endif

/*
 * Whether snapshots are really faster than forks. Each check of a restored run repeats its input in
 * a fork, so the two can be timed against each other at no cost.
 */
#ifndef TRACE_RACE_H
#define TRACE_RACE_H

#include <stdbool.h>
#include <stdint.h>

/* Of the last eight. One stray result either way comes from other work on the machine. */
#define RACE_DECIDING_LOSSES 7

/* Zeroed at first. */
struct race {
    uint8_t losses; /* a bit for each pair of runs */
};

/* Counts a pair of runs on one input, and says whether forks have won. */
static inline bool race_count(struct race *race, uint64_t restored_us, uint64_t forked_us)
{
    race->losses = (uint8_t)(race->losses << 1 | (restored_us > forked_us + forked_us / 8));
    return __builtin_popcount(race->losses) >= RACE_DECIDING_LOSSES;
}

#endif

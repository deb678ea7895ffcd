/* One input of the queue. */
#ifndef FUZZ_SCHEDULE_ENTRY_H
#define FUZZ_SCHEDULE_ENTRY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct entry {
    uint32_t id; /* in its name; it exceeds the entry_id if someone has deleted files */
    char *name;  /* relative to the folder */
    size_t size;
    uint32_t depth, run_us, rounds;
    uint32_t wall_us; /* by the clock even in a repeatable campaign, and not stored */
    uint32_t n_edges;
    uint32_t handicap; /* queue cycles that had passed when it was found, less those made up for */
    bool variable, retired;
    bool seen_by_libipt; /* since this start */
    uint8_t *cached;
};

/* The paper's cost of an entry. */
static inline uint64_t entry_cost(const struct entry *entry)
{
    return (uint64_t)entry->run_us * entry->size;
}

#endif

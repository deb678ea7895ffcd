/* The program's mappings as they are when a snapshot is taken. */
#ifndef AGENT_SNAPSHOT_AREAS_H
#define AGENT_SNAPSHOT_AREAS_H

#include <stdbool.h>
#include <stdint.h>

#define MAX_AREAS 2048

struct area {
    uint64_t start, end;
    uint32_t first_bit; /* for its pages, if they are `restored` */
    uint8_t protection;
    bool restored; /* private and writable */
};

struct areas {
    unsigned count;
    /* These two include room to grow, which is not mapped yet. */
    struct area *heap, *stack;
    uint64_t heap_break;
    struct area list[MAX_AREAS]; /* by address */
};

bool areas_read(struct areas *areas);

/* How many bytes of the range lie in areas. */
uint64_t areas_overlap(const struct areas *areas, uint64_t start, uint64_t end);

#endif

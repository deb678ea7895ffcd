/* What a run does to the address space, and undoing it. */
#ifndef AGENT_SNAPSHOT_MAPPINGS_H
#define AGENT_SNAPSHOT_MAPPINGS_H

#include <stdbool.h>
#include <stdint.h>

/*
 * What outlives a run. The kernel's break is never lowered, so that the next run takes no page
 * faults to grow the heap. Pages above the break that the program believes in are made to fault
 * instead.
 */
struct heap {
    uint64_t real_break;
    uint64_t open_end; /* of the pages that can be touched */
};

/* Whether this call of brk, mmap, munmap, mprotect, mremap or madvise can be undone. */
bool mappings_can_undo(const uint64_t *regs);
long mappings_call(struct heap *heap, const uint64_t *regs);

/*
 * Also gives the number of the run's page faults that were not in memory to be restored. It leaves
 * open all of the heap that the run could touch, for that to be restored.
 */
bool mappings_undo(struct heap *heap, uint64_t *other_faults);
/* Then closes what the start point did not have. */
void mappings_shrink_heap(struct heap *heap);

/* Makes the kernel's heap what the program believes, for a process that will not be restored. */
void mappings_release(const struct heap *heap);

#endif

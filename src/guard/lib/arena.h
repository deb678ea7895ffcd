/*
 * The cheap form of the guard, for every run of a campaign. Slots with faulting pages between them
 * are made once, in shared memory that no snapshot restores and no fork has to copy, so a block
 * costs no system call. A freed block is poisoned, and checked before its slot is used again or at
 * exit. The caller holds the lock.
 */
#ifndef GUARD_LIB_ARENA_H
#define GUARD_LIB_ARENA_H

#include "guard/lib/span.h"

bool arena_open(void);

/* Returns the block's address, or 0 if there is no room. */
uint64_t arena_add(const struct wish *wish);
/* The same before the start point. Such a block has to be restored, and so has private pages. */
uint64_t arena_add_early(const struct wish *wish);
/* NULL for an address that is not the arena's. It aborts for one that is, and starts no block. */
struct guard_span *arena_find(uint64_t start);
void arena_remove(struct guard_span *span);
void arena_check_all(void);

/* The program's own child must not share its parent's heap, so it gets a private copy. */
void arena_before_fork(void);
void arena_after_fork(bool is_child);

#endif

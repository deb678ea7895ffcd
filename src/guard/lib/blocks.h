/*
 * The strict form of the guard: every block has pages of its own, which fault for good once it is
 * freed. The table of blocks is out of reach of their overflows. The caller holds the lock.
 */
#ifndef GUARD_LIB_BLOCKS_H
#define GUARD_LIB_BLOCKS_H

#include "guard/lib/span.h"

/* `block` brings its run and its stack. Returns the address, or 0 if it cannot be guarded. */
uint64_t blocks_add(struct guard_block *block, const struct wish *wish);
/* The block that starts there, or NULL. Valid until the next is added. */
struct guard_block *blocks_find(uint64_t start);
void blocks_remove(struct guard_block *block, const uint64_t frames[GUARD_FRAMES]);
void blocks_check_all(void);

#endif

/* Pages between two that fault. No address is handed out twice. The caller holds the lock. */
#ifndef GUARD_LIB_PAGES_H
#define GUARD_LIB_PAGES_H

#include "guard/lib/basics.h"

/* Sets `pages` and `fence` for the block's `pages_size` and `run`, unless there is no room. */
bool pages_open(struct guard_block *block);
/* Makes them fault for good. */
void pages_close(const struct guard_block *block, uint32_t run);

/* Zeroed memory for the library itself, or NULL. */
void *pages_for_us(uint64_t size);

#endif

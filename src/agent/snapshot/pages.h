/*
 * Brings back the pages that a run wrote, on any kernel and without privileges.
 *
 * The process is a fork of the server, so a page's first write makes the kernel copy it. Such a
 * page is then ours alone, which /proc/self/pagemap shows; its old content is still the server's.
 * From then on it is restored after every run. A run that took no page fault can have written no
 * further page, and costs no look at the page map.
 */
#ifndef AGENT_SNAPSHOT_PAGES_H
#define AGENT_SNAPSHOT_PAGES_H

#include "agent/snapshot/areas.h"

/* Of SNAPSHOT_SIZE, this much at the start is left to the caller. */
#define PAGES_OFFSET 0x10000

/* Both descriptors stay in use. The state of memory at the end of this call is what comes back. */
bool pages_take(int pagemap, int server_memory);
const struct areas *pages_areas(void);

uint64_t pages_count_faults(void);

/*
 * Looks for pages that are written for the first time, up to `heap_end` in the heap. Fails if
 * there are too many, or if the stack has outgrown its room.
 */
bool pages_scan(uint64_t heap_end);
unsigned pages_dirty_count(void);

/* Leaves out the heap from `heap_end` up. The caller's stack must lie outside the program's areas.
 */
void pages_restore(uint64_t heap_end);

#endif

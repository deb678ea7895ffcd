/* The limit on the memory that a run's processes hold. */
#ifndef TARGET_RESIDENT_H
#define TARGET_RESIDENT_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* How often to look. No program fills more than some tens of megabytes in this time. */
#define RESIDENT_INTERVAL_US 10000

/* Whether all that descend from `supervisor` together hold more than `limit`, unless that is 0. */
bool resident_exceeds(pid_t supervisor, uint64_t limit);

#endif

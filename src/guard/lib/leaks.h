/* Blocks of the strict guard that nothing points to, found by a conservative scan of memory. */
#ifndef GUARD_LIB_LEAKS_H
#define GUARD_LIB_LEAKS_H

/* Aborts for the oldest that is not excused, and that no other such block points to. Under the
 * lock. */
void leaks_find(void);

#endif

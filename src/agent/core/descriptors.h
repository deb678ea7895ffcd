/* The descriptors that are open at the start point, and bringing them back for each run. */
#ifndef AGENT_CORE_DESCRIPTORS_H
#define AGENT_CORE_DESCRIPTORS_H

#include <stdbool.h>

void descriptors_record(void);
/* Forks and snapshots alike share offsets and flags with the runs before them. */
void descriptors_rewind(void);

/* The rest serves snapshots. They keep descriptors of their own, high above the program's. */

/* Moves `fd` up there. Returns its new number, or a negative one. */
int descriptors_hide(long fd);
bool descriptors_is_hidden(int fd);
int descriptors_first_hidden(void);
/* Those that are open at the start point, and then -1. */
int descriptors_old(unsigned index);
bool descriptors_back_up(void);
/* The run is about to close, replace or change `fd`. */
void descriptors_touch(int fd);
bool descriptors_restore(void);
void descriptors_close_hidden(void);

#endif

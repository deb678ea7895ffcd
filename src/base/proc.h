/* Other processes, as /proc shows them. */
#ifndef BASE_PROC_H
#define BASE_PROC_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"

typedef ARRAY(pid_t) pid_list;

/* The caller frees the list. */
pid_list proc_children(pid_t parent);
/* The same for all generations, parents first. */
pid_list proc_descendants(pid_t ancestor);

/* The text of /proc/PID/NAME, which the caller frees; or NULL if the process has gone. */
char *proc_read(pid_t pid, const char *name);
/* An entry of its auxiliary vector, such as AT_ENTRY; or 0. */
uint64_t proc_auxv(pid_t pid, uint64_t type);
/* Whether it has a handler for the signal. */
bool proc_catches(pid_t pid, int signal);

#endif

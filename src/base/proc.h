/* Other processes, as /proc shows them. */
#ifndef BASE_PROC_H
#define BASE_PROC_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/array.h"

typedef ARRAY(pid_t) pid_list;

/* The caller frees the list. */
pid_list proc_children(pid_t parent);
/* The same for all generations, parents first. */
pid_list proc_descendants(pid_t ancestor);

/* The same for its threads. */
pid_list proc_threads(pid_t pid);

/* The text of /proc/PID/NAME, which the caller frees; or NULL if the process has gone. */
char *proc_read(pid_t pid, const char *name);
/* Whether it has a handler for the signal. */
bool proc_catches(pid_t pid, int signal);

#endif

/* The operands of one point, from a thread that is stopped there. */
#ifndef TRACE_PROBE_READING_H
#define TRACE_PROBE_READING_H

#include <sys/types.h>

#include "trace/probe/probe.h"

/* Fills in the sizes and the data. `registers->rip` is the point's run-time address. */
void reading_take(pid_t tid, const struct probe_point *point,
                  const struct user_regs_struct *registers, struct probe_reading *out);

#endif

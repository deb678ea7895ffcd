/* The ptrace loop of a probe: it follows every task, and serves the breakpoints. */
#ifndef TRACE_PROBE_FOLLOW_H
#define TRACE_PROBE_FOLLOW_H

#include <sys/types.h>

#include "target/input.h"
#include "trace/probe/probe.h"

/*
 * `root` is stopped after exec, and is the calling thread's only tracee or child. Returns when it
 * and all its descendants are dead.
 */
int follow_run(pid_t root, const struct input *input, const struct probe_plan *plan,
               struct probe_log *log, struct error *err);

#endif

/* Finding out whether a program that has dealt with its input waits instead of exiting, and where.
 */
#ifndef TRIAGE_IDLE_WAITS_H
#define TRIAGE_IDLE_WAITS_H

#include "base/file.h"
#include "target/target.h"

/*
 * Runs the first few of the seeds natively, and adds their waits to `target->idle` if more of them
 * end in one than exit with 0. `timeout_ms` is the user's limit, or 0. Each function returns
 * whether it has added any; what keeps the target from running is left to its next run to report.
 */
bool idle_waits_learn(struct target *target, const strings *seed_paths, unsigned timeout_ms);

/*
 * For one input that may be a hang: the waits of an empty input count, and this one's only if the
 * program refuses an empty one. `input` may be NULL.
 */
bool idle_waits_learn_beside(struct target *target, const struct bytes *input, unsigned timeout_ms);

#endif

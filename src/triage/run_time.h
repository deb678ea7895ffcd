/* Finds the frames of a C library or a sanitizer that is linked into the program itself. */
#ifndef TRIAGE_RUN_TIME_H
#define TRIAGE_RUN_TIME_H

#include "triage/tracee.h"

/* Sets `is_run_time` in those that lie between the crash and the program's own code. */
void run_time_mark(const struct tracee *tracee, struct crash *crash);

#endif

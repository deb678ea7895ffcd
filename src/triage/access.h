/* What the faulting instruction was doing. */
#ifndef TRIAGE_ACCESS_H
#define TRIAGE_ACCESS_H

#include <signal.h>

#include "triage/tracee.h"

/*
 * Sets the crash's instruction, and for a memory fault its access and address. Returns the pointer
 * from which that address was computed, or 0. The stack must have been unwound.
 */
uint64_t access_examine(const struct tracee *tracee, const siginfo_t *info, struct crash *crash);

#endif

/* From a thread that is about to take a signal to a description of its crash. */
#ifndef TRIAGE_DIAGNOSE_H
#define TRIAGE_DIAGNOSE_H

#include <signal.h>

#include "triage/tracee.h"

/* The caller is the thread's ptracer. What cannot be read is left out. */
void diagnose_signal(pid_t tid, const siginfo_t *info, const char *last_words, struct crash *out);
/*
 * The same for a thread whose exit counts as a crash, or with `tid` 0 for one that is gone.
 * `report` is a sanitizer's among the `last_words`, or NULL.
 */
void diagnose_exit(pid_t tid, const char *last_words, const char *report, struct crash *out);

#endif

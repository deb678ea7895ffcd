/* What a program's standard error says about its end. */
#ifndef TRIAGE_LAST_WORDS_H
#define TRIAGE_LAST_WORDS_H

#include "triage/crash.h"

/*
 * Takes the kind and the message from a sanitizer's report. If the crash has a stack, the frames
 * that lie within the sanitizer are marked; if not, it gets the report's.
 */
void last_words_read_report(const char *report, struct crash *crash);

/* Takes the message, and what it tells of the kind, for an abort or an exit that counts as a crash.
 */
void last_words_read_abort(const char *text, struct crash *crash);

/* The line in which a loader or a shell says that it cannot start a program, or NULL. */
const char *last_words_find_refusal(const char *text, int exit_code);

#endif

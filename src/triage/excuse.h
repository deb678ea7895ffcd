/* How a run under the heap guard can go past an error, so that it hides no other. */
#ifndef TRIAGE_EXCUSE_H
#define TRIAGE_EXCUSE_H

#include "guard/setting.h"
#include "triage/crash.h"

/* Adds what lets this crash pass. False if nothing can. */
bool excuse_crash(struct guard_excuses *excuses, const struct crash *crash);

#endif

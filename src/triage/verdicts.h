/* Which of today's bugs are those of the baseline, and what became of the others. It runs nothing.
 */
#ifndef TRIAGE_VERDICTS_H
#define TRIAGE_VERDICTS_H

#include "base/map.h"
#include "triage/baseline.h"

/* The heap guard, beside the bits of enum detection. */
#define CHECKED_HEAP (1U << 16)

/*
 * Gives each bug its novelty and a fingerprint of its own, which for a known one is the baseline's.
 * `baseline` may be NULL. `tried` has the hash of each input that was run, with the checks that
 * were made.
 */
void verdicts_reach(struct triage *triage, const struct baseline *baseline,
                    const struct map *tried);

const char *verdicts_fate_name(enum fate fate);
/* NULL without a baseline. */
const char *verdicts_novelty_name(enum bug_novelty novelty);

#endif

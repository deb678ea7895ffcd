/* Checks the tracers on this very machine, against single-stepping. */
#ifndef DOCTOR_SELFTEST_H
#define DOCTOR_SELFTEST_H

#include "doctor/diagnosis.h"
#include "trace/tracer.h"

/*
 * For a campaign that is pinned and has no tracer open yet. If `options` would take pt, traces one
 * short program on this core first, in the mode that they ask for. If the edges are wrong,
 * TRACER_AUTO becomes TRACER_SOFT with the reason in `why_soft`, and TRACER_PT is an error.
 * Otherwise `why_soft` is empty.
 */
int selftest_vet_pt(struct tracer_options *options, char *why_soft, size_t why_size,
                    struct error *err);

/* Runs one program under a tracer, remarks on it, and says whether it ran. */
bool selftest_try(struct diagnosis *diagnosis, enum tracer_kind kind);

/*
 * Every program in every way to execute, then the speed; for pt, soft's speed and every core too.
 * Fails only if the programs cannot be unpacked.
 */
int selftest_run(struct diagnosis *diagnosis, enum tracer_kind kind, struct error *err);

#endif

/* All the ways to run one target on a suspect input: as it is, under the heap guard, and traced. */
#ifndef TRIAGE_ANALYZER_H
#define TRIAGE_ANALYZER_H

#include "guard/guard.h"
#include "triage/branches.h"
#include "triage/commands.h"
#include "triage/inspect.h"

/* A crash, and how it was brought about. */
struct finding {
    bool is_guarded; /* `crash` was seen under the heap guard, with `setting` */
    bool is_native;  /* the input crashes the program as it is */
    struct guard_setting setting;
    struct guard_excuse excuse; /* that lets a guarded run go past it; may be empty */
    struct inspection seen;     /* unless its outcome is a crash, the above means nothing */
};

/* Whether it is a branch on unset memory, which takes two runs to see and crashes neither. */
static inline bool finding_is_unset(const struct finding *finding)
{
    return finding->is_guarded && finding->seen.crash.has_block &&
           finding->seen.crash.kind == CRASH_UNINITIALISED_VALUE;
}

struct analyzer;

/*
 * It starts nothing until it is used. The strings of `target` must outlive it, and so must `guard`;
 * with NULL it opens its own, if it needs one. With GUARD_ALWAYS, the guard's word always stands.
 */
struct analyzer *analyzer_create(const struct tracer_options *target, enum guard_use use,
                                 struct guard *guard);
void analyzer_close(struct analyzer *analyzer);

void analyzer_set_timeout(struct analyzer *analyzer, unsigned timeout_ms);
/* The one that makes its native runs. */
struct supervisor *analyzer_supervisor(struct analyzer *analyzer);
/* One for the same target. */
struct prober *analyzer_prober(struct analyzer *analyzer);

/* Fails if the program does not get as far as its own code. */
int analyzer_check_start(const struct analyzer *analyzer, struct error *err);
/* Sets the cause and the remedy for a finding that has a refusal. Returns -1. */
int analyzer_explain_refusal(const struct finding *finding, struct error *err);

/* Why the guard was wanted and could not be had; otherwise NULL. */
const char *analyzer_why_unguarded(const struct analyzer *analyzer);

/* Finds the most telling way in which the input crashes the program. */
int analyzer_examine(struct analyzer *analyzer, struct bytes input, struct finding *out,
                     struct error *err);
/*
 * The guard looks past each error, so one input may show several. These are the others that the
 * last examination saw, in the order of the run. They are valid until the next one.
 */
const struct finding *analyzer_more_findings(const struct analyzer *analyzer, size_t *count);
/* Whether the input, with those excuses, has a branch on unset memory. It takes two runs if not. */
int analyzer_sees_unset(struct analyzer *analyzer, struct bytes input,
                        const struct guard_excuses *excuses, bool *sees, struct error *err);
/* Runs an input once in the way that gave `known`, and says whether it shows the same bug. */
int analyzer_repeat(struct analyzer *analyzer, struct bytes input, const struct finding *known,
                    bool *same, struct error *err);
int analyzer_trace(struct analyzer *analyzer, struct bytes input, struct finding *finding,
                   struct branches *out, struct error *err);

/* It points into the analyzer. */
struct reproduction analyzer_reproduction(struct analyzer *analyzer, const struct finding *finding,
                                          const char *input_path);

#endif

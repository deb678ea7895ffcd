/*
 * The heap errors that a campaign has saved, as excuses by which guarded runs go past them. An
 * excuse also blinds a run to other errors on the same blocks, so most are used only once a run has
 * shown that it needs them.
 */
#ifndef FUZZ_FINDINGS_KNOWN_ERRORS_H
#define FUZZ_FINDINGS_KNOWN_ERRORS_H

#include "fuzz/findings/signatures.h"
#include "guard/setting.h"

/* A zeroed one is empty. */
struct known_errors {
    struct guard_excuses all;
    /* For every run: of the errors that most inputs have, and of those whose place is their block.
     */
    struct guard_excuses standing;
    uint64_t n_runs; /* under the guard with no more than `standing`; their makers count them */
};

void known_errors_add(struct known_errors *known, const struct finding *finding);
/* One of those runs has been cut short by this error. */
void known_errors_count(struct known_errors *known, struct signature *signature);

#endif

/*
 * Branches that depend on heap memory which was never written. An input is traced twice under the
 * guard, with zeroes in what malloc returns and with the pattern, and the traces must not part.
 */
#ifndef TRIAGE_UNSET_H
#define TRIAGE_UNSET_H

#include "guard/abi.h"
#include "run/runner.h"
#include "triage/crash.h"

struct unset_search {
    struct runner *runner; /* under the guard, with its fork server at the entry point */
    struct guard_control *control;
    struct guard_setting setting;
    struct bytes input;
    unsigned timeout_ms;
};

/* Whether the traces part, and do so again. */
int unset_detect(const struct unset_search *search, bool *parts, struct error *err);

/* For those that do: the first block whose pattern is enough, as in `last_patterned`. */
int unset_find_block(const struct unset_search *search, uint64_t *block, struct error *err);
/* And the branch, which becomes the stack of `crash`. That is left empty if there is none. */
int unset_find_branch(const struct unset_search *search, uint64_t block, struct crash *crash,
                      struct error *err);

#endif

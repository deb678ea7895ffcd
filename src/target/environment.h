/* The environment in which a target's failures are crashes that can be seen. */
#ifndef TARGET_ENVIRONMENT_H
#define TARGET_ENVIRONMENT_H

#include "base/strings.h"
#include "target/target.h"

struct environment_options {
    const char *preload;  /* a library to load before all others; may be NULL */
    bool omit_run_times;  /* no settings for sanitizers and Go, which the target is known to lack */
    bool for_people;      /* a sanitizer's report has names in it, which is slow */
    bool is_under_ptrace; /* LeakSanitizer needs ptrace for itself, so it is off */
};

/* The NAME=VALUE settings to make on top of our own environment. */
strings environment_for(const struct target *target, struct environment_options options);

/* Whether the user has turned LeakSanitizer on. */
bool environment_detects_leaks(const struct target *target);
/* Whether the target needs ptrace for itself, as that does, and so must not be watched with it. */
bool environment_forbids_ptrace(const struct target *target);

#endif

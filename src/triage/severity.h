/* How much a bug might give an attacker, by the rules in docs/crashes.md. */
#ifndef TRIAGE_SEVERITY_H
#define TRIAGE_SEVERITY_H

#include "base/file.h"

enum bug_severity {
    BUG_LOW,
    BUG_MEDIUM,
    BUG_HIGH,
    BUG_CRITICAL,
};

struct rating {
    enum bug_severity severity;
    const char *reason; /* the rule that applied; static text */
};

struct crash;

struct rating severity_rate(const struct crash *crash, struct bytes input);
const char *severity_name(enum bug_severity severity);

#endif

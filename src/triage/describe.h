/* A finding in words, as a `struct bug`. */
#ifndef TRIAGE_DESCRIBE_H
#define TRIAGE_DESCRIBE_H

#include "triage/analyzer.h"
#include "triage/symbols.h"

/* Fills in the fault and the stacks. */
void describe_finding(struct symbols *symbols, const struct finding *finding, struct bug *bug);
void describe_branches(struct symbols *symbols, const struct crash *crash,
                       const struct branches *branches, struct bug *bug);
void describe_free_bug(struct bug *bug);

/* Its kind, place and summary. The caller frees it. */
char *describe_in_one_line(const struct finding *finding);

#endif

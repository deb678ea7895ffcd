/* `crashes/README.txt`: the command that reproduces each of the heap guard's findings. */
#ifndef FUZZ_FINDINGS_GUARD_NOTES_H
#define FUZZ_FINDINGS_GUARD_NOTES_H

#include "fuzz/output.h"
#include "guard/guard.h"

/* `name` is relative to the folder. A failure is only worth a warning: triage needs no notes. */
void guard_notes_add(const struct output *output, const struct guard *guard, const char *name,
                     const struct guard_setting *setting, bool is_unset);

#endif

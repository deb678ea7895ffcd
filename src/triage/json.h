/* A triage as the document that `triage --json` prints. */
#ifndef TRIAGE_JSON_H
#define TRIAGE_JSON_H

#include "base/text.h"
#include "triage/triage.h"

json_t *triage_json(const struct triage *triage);
/* Its list of what became of the baseline's bugs. */
json_t *triage_verdicts_json(const struct triage *triage);

#endif

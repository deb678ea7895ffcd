/* A triage as a log in SARIF 2.1.0, the format that code scanners and bug trackers import. */
#ifndef TRIAGE_SARIF_H
#define TRIAGE_SARIF_H

#include <jansson.h>

#include "triage/triage.h"

json_t *triage_sarif(const struct triage *triage);

#endif

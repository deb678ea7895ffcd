/* The one file that tells us what happened on a machine that we do not have. */
#ifndef DOCTOR_BUG_REPORT_H
#define DOCTOR_BUG_REPORT_H

#include "doctor/diagnosis.h"

/* Both lists of edges, and the files of `folder` in base64. The caller frees the text. */
char *bug_report_evidence(const char *stepped, const char *traced, const char *folder);

/* The versions, the driver's description of the CPU, the remarks and their evidence. */
int bug_report_write(const char *path, const struct diagnosis *diagnosis, struct error *err);

#endif

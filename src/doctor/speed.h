/* The self-test's measurements. The caller must be pinned. */
#ifndef DOCTOR_SPEED_H
#define DOCTOR_SPEED_H

#include "doctor/diagnosis.h"
#include "doctor/specimen.h"
#include "trace/tracer.h"

/* A short and a long run, against the same runs untraced. */
void speed_against_untraced(struct diagnosis *diagnosis, struct specimen *specimen,
                            enum tracer_kind kind);

/* pt against soft as a campaign runs them, in each mode, on the built-in program and on readelf. */
void speed_against_soft(struct diagnosis *diagnosis, struct specimen *specimen);

#endif

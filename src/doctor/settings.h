/* The machine's settings that slow fuzzing down or break it. They are read, never written. */
#ifndef DOCTOR_SETTINGS_H
#define DOCTOR_SETTINGS_H

#include <stdbool.h>

#include "doctor/diagnosis.h"

/* Remarks on the CPU and on Intel PT, and says whether that can be used. */
bool settings_check_pt(struct diagnosis *diagnosis);

/* Remarks on what affects both tracers. /proc and /sys are looked up under `root`, usually "". */
void settings_check_others(struct diagnosis *diagnosis, const char *root);

/* The first line of a small file, which the caller frees; NULL if it cannot be read. */
char *settings_read(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif

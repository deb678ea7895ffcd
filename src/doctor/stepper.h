/*
 * The oracle for both tracers: it single-steps every thread and child of a program under ptrace.
 * It shares no code with them, nor with the decoder, and is some 10,000 times slower than native.
 */
#ifndef DOCTOR_STEPPER_H
#define DOCTOR_STEPPER_H

#include <stdbool.h>

#include "base/error.h"

struct stepping {
    char *edges; /* as `ptortoise trace` prints them; the caller frees it */
    int wait_status;
};

/*
 * Counts, from the entry point on, the branches between files whose names `is_traced` accepts.
 * argv[0] is a path. The program's output is discarded, and its input is `stdin_path` or empty.
 */
int stepper_run(char *const *argv, const char *stdin_path, bool (*is_traced)(const char *file_name),
                struct stepping *out, struct error *err);

#endif

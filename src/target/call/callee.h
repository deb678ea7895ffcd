/* The program or library whose functions --call names, as far as its file tells. */
#ifndef TARGET_CALL_CALLEE_H
#define TARGET_CALL_CALLEE_H

#include "agent/call_plan.h"
#include "base/error.h"

#define HARNESS_FUNCTION "LLVMFuzzerTestOneInput"

struct callee {
    bool is_library, is_static, needs_musl;
    char
        sanitizer[64]; /* a run-time library of a library's that has to be loaded early; or empty */
};

/* Reads `file`, known to the user as `path`, and gives the plan's steps their addresses. */
int callee_read(const char *file, const char *path, struct call_plan *plan, struct callee *out,
                struct error *err);

/* Whether the file is a library with a harness for libFuzzer, or a program linked with libFuzzer.
 */
bool callee_is_harness(const char *path);

/* Sets the cause and the remedy for a function that is nowhere. Returns -1. */
int callee_explain_missing(const char *path, const char *name, struct error *err);

#endif

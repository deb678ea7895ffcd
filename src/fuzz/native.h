/* Examines a crash on the program as it is: untraced, in a new process, and as triage would. */
#ifndef FUZZ_NATIVE_H
#define FUZZ_NATIVE_H

#include "triage/lab.h"

/* The owner sets the first two and zeroes the rest. The first examination opens the lab. */
struct native {
    struct tracer_options options;
    enum guard_use heap_guard;
    struct lab *lab;
    struct finding *finding;
};

/* `out` is valid until the next call. After a failure it shows no crash. */
int native_examine(struct native *native, struct bytes input, unsigned timeout_ms,
                   const struct finding **out, struct error *err);
void native_close(struct native *native);

#endif

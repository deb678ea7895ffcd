/* Keeps the fuzzer and its target on one core, where handing over between them is cheapest. */
#ifndef BASE_AFFINITY_H
#define BASE_AFFINITY_H

#include "base/error.h"

/* Pins this process, and so its later children, to `cpu`. */
int affinity_pin(int cpu, struct error *err);

/* Pins it to an allowed core to which no other process is pinned. Returns the core, or -1. */
int affinity_pin_free(void);

#endif

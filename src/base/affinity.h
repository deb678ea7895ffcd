/* Keeps the fuzzer and its target on one core, where handing over between them is cheapest. */
#ifndef BASE_AFFINITY_H
#define BASE_AFFINITY_H

#include <sched.h>

#include "base/error.h"

/* Pins this process, and so its later children, to `cpu`. */
int affinity_pin(int cpu, struct error *err);

/* Pins it to the best allowed CPU to which no other process is pinned. Returns that, or -1. */
int affinity_pin_free(void);

/*
 * The fastest CPU that is allowed and not taken, or -1: an idle performance core, else an
 * efficiency core, else the second thread of a core in use. `devices` is /sys/devices.
 */
int affinity_choose(const char *devices, const cpu_set_t *allowed, const cpu_set_t *taken);

#endif

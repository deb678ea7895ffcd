/* A mender for one input outside a campaign. Whatever fails in it only leaves fields unknown. */
#ifndef FUZZ_MEND_LONE_MENDER_H
#define FUZZ_MEND_LONE_MENDER_H

#include <signal.h>

#include "fuzz/mend/mender.h"
#include "run/runner.h"

/* The owner sets the first group, and zeroes the rest. It must not move once it has studied. */
struct lone_mender {
    struct runner *runner;
    struct prober *prober;
    unsigned timeout_ms;
    const volatile sig_atomic_t *stop;

    struct mender mender;
    uint64_t deadline_us;
    uint64_t n_runs;
};

void lone_mender_free(struct lone_mender *lone);

/* Adds the fields of an input, which may crash the program, to an empty layout. */
void lone_mender_study(struct lone_mender *lone, struct bytes input, struct input_layout *layout);
/* Mends a changed copy of that input in place. Only an opaque checksum takes runs. */
void lone_mender_mend(struct lone_mender *lone, struct bytes input, struct input_layout *layout);

#endif

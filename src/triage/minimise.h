/* Makes an input as short and as plain as a test allows. */
#ifndef TRIAGE_MINIMISE_H
#define TRIAGE_MINIMISE_H

#include <signal.h>
#include <stdbool.h>

#include "layout/layout.h"

/* What bytes that do not matter become. */
#define PLAIN_BYTE '0'

struct minimiser {
    /* Sets `holds` to whether the candidate will do. */
    int (*test)(void *context, struct bytes candidate, bool *holds, struct error *err);
    void *context;
    const volatile sig_atomic_t *stop; /* may be NULL; once it is set, the best so far stands */
    struct input_layout layout;        /* of the input; it is only read, and may be empty */
    /* Puts the fields of a candidate right. Needed only with a layout. */
    void (*mend)(void *context, struct bytes candidate, struct input_layout *layout);
};

/* Works in place. `input` has passed the test at every moment, so even after a failure. */
int minimise(const struct minimiser *minimiser, struct bytes *input, struct error *err);

#endif

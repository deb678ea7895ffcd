/* How one run of a target ended. */
#ifndef TARGET_ENDING_H
#define TARGET_ENDING_H

#include <stdbool.h>
#include <stdint.h>

enum outcome {
    OUTCOME_EXITED,
    OUTCOME_CRASHED,
    OUTCOME_TIMED_OUT, /* we stopped it, at the limit of time or of memory */
};

struct ending {
    enum outcome outcome;
    int status;       /* the exit code; or a crash's signal, or 0 if it counts as one without */
    uint64_t time_us; /* without the time that the tracer itself kept the target waiting */
    /* The thread's state at a crash, or NULL if that was not seen. The next run overwrites it. */
    const struct fault *fault;
    bool out_of_memory; /* it was stopped at the limit on resident memory */
    bool left_child;    /* it exited while a child of its still ran, as a daemon does */
};

#endif

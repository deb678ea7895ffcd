/* The observer of a probe: it follows every task, and serves the breakpoints. */
#ifndef TRACE_PROBE_FOLLOW_H
#define TRACE_PROBE_FOLLOW_H

#include "trace/probe/breakpoints.h"

/* The observer's state. The host sets the first group, and zeroes the rest. */
struct follower {
    struct probe_plan plan;
    struct file_id input_ids[2];
    struct probe_reading *readings; /* with room for the plan's most, and one for each point */

    size_t n_readings;
    _Atomic uint32_t n_hits;
    const char *input_path;
    bool is_server;
    bool touched; /* until then nothing is planted, so that the start-up uses up no hits */
    struct breakpoints breakpoints;
    ARRAY(struct followed_task) tasks;
};

extern const struct observer follow_observer;

#endif

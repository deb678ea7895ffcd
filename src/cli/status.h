/* Shows a campaign as it runs: a live screen on a terminal, and plain lines anywhere else. */
#ifndef CLI_STATUS_H
#define CLI_STATUS_H

#include "base/array.h"
#include "base/strings.h"
#include "fuzz/listener.h"
#include "store/stats.h"
#include "trace/tracer.h"
#include "triage/groups.h"

/* The owner sets the first group, and zeroes the rest. */
struct status {
    bool plain; /* even on a terminal */
    unsigned n_workers;
    const char *crash_command; /* -I, or NULL */

    struct stats stats; /* the latest */
    struct groups bugs;
    struct tracer_choice choice;
    bool fuzzing, on_screen;
    uint64_t start_us, next_line_us;
    strings held_back; /* messages that came while the screen was up */
    char *last_crash_path;
};

struct listener status_listener(struct status *status);

/* Gives the terminal back, prints what was held back, and sums up unless fuzzing never began. */
void status_close(struct status *status, const char *why_ended);

/* Gives the terminal back, from a signal handler that is about to end the process. */
void status_abandon_screen(void);

#endif

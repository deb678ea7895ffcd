/* The target's life from exec to the end of a run, the same for every backend. */
#ifndef TRACE_PROCESS_H
#define TRACE_PROCESS_H

#include "target/supervisor.h"
#include "trace/backend.h"

/* The owner fills in the first group and zeroes the rest. */
struct process {
    struct backend *backend;
    struct supervisor *supervisor; /* open */
    struct launch_mode mode;
    const char *start_at; /* the place's name, or NULL for the entry point */
    int64_t start_from_entry;
    bool forks, takes_threads; /* may be changed while no root waits; see AGENT_TAKES_THREADS */

    pid_t root;       /* the process that waits for orders, or 0 */
    bool parked;      /* a child of it has restored itself, and waits for the next input */
    int abandoned;    /* why the last run gave up its snapshot, or -1 */
    bool unfinished;  /* it ended there, and has to be made again in a fork */
    uint64_t cost_us; /* its time, with that for making its process */
};

enum process_result {
    PROCESS_OK,
    PROCESS_LOST, /* the target ended before its entry point, or the fork server died: see error */
    PROCESS_FAILED,
};

/* Starts a new root, in place of any old one, and brings it to the entry point. */
enum process_result process_start(struct process *process, struct error *err);
/*
 * Lets a new root go on until it is about to touch one of these files. Gives the system call at
 * which it stopped, or -1. With `startup`, that is collected as a run is. PROCESS_LOST means that
 * it ended or took too long, and sets no error.
 */
enum process_result process_advance(struct process *process, const struct file_id input[2],
                                    unsigned timeout_ms, struct execution *startup,
                                    int64_t *stopped_at, struct error *err);
/* Tells the backend that runs begin where the root now is. What it collected becomes invalid. */
enum process_result process_settle(struct process *process, struct error *err);
/* Needs a root. When spawning, that is used up. */
enum process_result process_run(struct process *process, bool snapshot, unsigned timeout_ms,
                                struct execution *out, struct error *err);
/* The next run is then a new process's. */
void process_discard_restored(struct process *process);
/* Ends all that was started. */
void process_stop(struct process *process);

#endif

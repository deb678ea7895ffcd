/*
 * The supervisor is a small process between ptortoise and the target, inside the sandbox. It starts
 * the target, is its only ptracer, adopts whatever it orphans, and ends all of that after each run,
 * and when ptortoise itself dies. It only ever signals its own children, so no mistake can hit a
 * stranger. This is the host's side; supervisor_loop.c is the other.
 */
#ifndef TARGET_SUPERVISOR_H
#define TARGET_SUPERVISOR_H

#include "target/channel.h"
#include "target/doorbell.h"
#include "target/observer.h"

/* Each status is valid once its flag is set. The supervisor rings the doorbell after setting one.
 */
struct supervisor_news {
    _Atomic bool root_ended;   /* the process that was launched, and all others with it */
    _Atomic bool run_ended;    /* the fork server's child, and all others but the server */
    _Atomic bool is_observing; /* an observer has yet to finish */
    pid_t root;
    int root_status, run_status;
    bool left_child;  /* one of the others was still running */
    bool was_closed;  /* a task failed under an observer that cannot read its memory */
    int launch_errno; /* why the root could not be made, or could not exec */
};

/* The owner fills in `launch` as for launch_open, and zeroes the rest. It must not move once open.
 */
struct supervisor {
    struct launch launch;
    size_t state_size; /* the owner's too: the most that an observer shares with the host */
    int files[2];      /* and this: descriptors that the agent opens through the supervisor, or 0 */

    struct channel channel; /* which has the process's id; 0 while there is none */
    struct supervisor_news *news;
    struct supervisor_page *page;
    struct doorbell doorbell;
    struct tasks tasks;
};

/* Makes the sandbox, unless it is there. */
int supervisor_open(struct supervisor *supervisor, struct error *err);
void supervisor_close(struct supervisor *supervisor);
/* Ends its process and all of the target's. The next launch starts a new one. */
void supervisor_stop(struct supervisor *supervisor);

/* Puts an input in place. If the sandbox has to be renewed for that, it stops first. */
int supervisor_feed(struct supervisor *supervisor, struct bytes input, bool is_for_new_process,
                    struct error *err);

/* Comes before the next two. Gives the memory for the observer's state, or NULL on failure. */
void *supervisor_prepare(struct supervisor *supervisor, struct error *err);
/* Starts the target under an observer, in place of any old root. */
int supervisor_launch(struct supervisor *supervisor, const struct observer *observer,
                      struct launch_mode mode, struct error *err);
/* Puts one running thread under an observer. */
int supervisor_attach(struct supervisor *supervisor, const struct observer *observer, pid_t tid,
                      struct error *err);

/* A wait for the target. Either function may be NULL. */
struct wait {
    uint64_t start_us, limit_us;
    bool (*is_done)(const struct supervisor *);
    /* Called for each ring of the doorbell, and every few milliseconds. It may move the times. */
    int (*serve)(struct wait *, struct error *);
    void *context;

    /* The target has an input, so a server gets its client, and an idle wait ends the run. */
    bool is_run;
    bool is_forked, is_snapshot; /* the run is a child of the fork server; and restores itself */
    bool came_to_rest;           /* an answer: it is done for that reason, and still there */
};

enum wait_result {
    WAIT_DONE, /* or the root has ended, or the supervisor, or the agent has failed */
    WAIT_LATE,
    WAIT_OUT_OF_MEMORY,
    WAIT_FAILED,
};

enum wait_result supervisor_wait(struct supervisor *supervisor, struct wait *wait,
                                 struct error *err);

/* After a run with this wait status: fails if it was a server's, which exited without listening. */
int supervisor_check_served(const struct supervisor *supervisor, int status, struct error *err);

/* Has the fork server's child killed, or else the root. The news tells when it is done. */
void supervisor_kill(struct supervisor *supervisor, bool root);
/* The same, and waits for that. */
void supervisor_end_run(struct supervisor *supervisor, bool root);

/* A whole run in a new process: launches, waits, and leaves no process of the target. */
enum wait_result supervisor_observe(struct supervisor *supervisor, const struct observer *observer,
                                    struct launch_mode mode, struct wait *wait, struct error *err);

#endif

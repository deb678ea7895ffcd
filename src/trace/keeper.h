/*
 * The keeper is a small process between ptortoise and the target. It starts the target, adopts
 * whatever the target orphans, and ends all of that after each run, and when ptortoise itself dies.
 * It only ever signals its own children, so no mistake can hit a stranger.
 */
#ifndef TRACE_KEEPER_H
#define TRACE_KEEPER_H

#include <stdbool.h>
#include <sys/types.h>

#include "target/launch.h"
#include "trace/channel.h"

/* Wait statuses, each valid once its flag is set. The keeper rings the doorbell after setting one.
 */
struct keeper_news {
    _Atomic bool root_ended; /* the process that was launched, and all others with it */
    _Atomic bool run_ended;  /* the fork server's child, and all others but the server */
    int root_status, run_status;
    bool left_child; /* one of the others was still running */
};

struct keeper;

/* It enters the sandbox, holding the channel's files and two more, unless those are 0. */
int keeper_start(const struct launch *launch, struct channel *channel, const int files[2],
                 struct keeper **out, struct error *err);
/* Returns when no process of the target is left. */
void keeper_stop(struct keeper *keeper);

struct keeper_news *keeper_news(const struct keeper *keeper);
bool keeper_is_alive(struct keeper *keeper);
/* Whether the target's processes hold more memory than they may. */
bool keeper_is_out_of_memory(const struct keeper *keeper);

/* Ends the old root, if any. The new one is left stopped after exec, under our ptrace. */
int keeper_launch(struct keeper *keeper, pid_t *pid, struct error *err);
/* Has the fork server's child killed, or else the root. The news tells when it is done. */
void keeper_kill(struct keeper *keeper, bool root);

#endif

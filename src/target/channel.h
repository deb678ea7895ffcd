/* The host's end of what it shares with the agent. */
#ifndef TARGET_CHANNEL_H
#define TARGET_CHANNEL_H

#include <sys/types.h>

#include "agent/abi.h"
#include "target/shared_file.h"

/* Zeroed while closed. */
struct channel {
    struct shared_file code, pages;
    struct agent_control *control;
    struct agent_run *run;
    struct fault *fault;
    pid_t supervisor; /* which holds the descriptors of all shared files */
};

int channel_open(struct channel *channel, struct error *err);
void channel_close(struct channel *channel);

/* The path by which the agent opens a file. */
void channel_name_file(const struct channel *channel, const struct shared_file *file,
                       char path[AGENT_PATH_SIZE]);

/* Wakes the host. */
void channel_ring(const struct channel *channel);

#endif

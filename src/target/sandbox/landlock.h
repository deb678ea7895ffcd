/* A Landlock ruleset under which a process writes only where it is allowed to. */
#ifndef TARGET_SANDBOX_LANDLOCK_H
#define TARGET_SANDBOX_LANDLOCK_H

#include <stdbool.h>
#include <stdint.h>

struct landlock {
    int ruleset; /* -1 where Linux has no Landlock */
    uint64_t handled;
    bool stops_signals; /* to processes outside */
};

/* The owner closes the ruleset. */
/* In a network of its own, the only abstract sockets that are not the target's are our client's. */
struct landlock landlock_create(bool has_own_network);
/* Allows writing to an open file, or anywhere below an open folder. */
void landlock_allow(const struct landlock *landlock, int fd);
/* Binds the calling thread and its future children. Returns 0, or -1 with errno. */
int landlock_enforce(const struct landlock *landlock);

#endif

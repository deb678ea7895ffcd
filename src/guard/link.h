/* What ties the runs of one tracer to the guard's library: its file, and the memory that they
 * share. */
#ifndef GUARD_LINK_H
#define GUARD_LINK_H

#include "guard/abi.h"
#include "target/launch.h"
#include "target/shared_file.h"

/* Zeroed while closed. It must not move. */
struct guard_link {
    struct preload preload;
    struct guard_control *control; /* the target can write to it, so trust no count there */
    struct shared_file memory;
    char *library;
};

/* guard_link_close is due even if this fails. */
int guard_link_open(struct guard_link *link, const struct target *target, struct error *err);
void guard_link_close(struct guard_link *link);

#endif

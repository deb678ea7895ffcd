/* The mounts of a view. */
#ifndef TARGET_SANDBOX_MOUNTS_H
#define TARGET_SANDBOX_MOUNTS_H

#include "target/sandbox/view.h"

/* The size of each of the two scratch file systems: the overlays', and the input's folder. */
#define SCRATCH_BYTES (1ULL << 30)

/* The devices that a target may open, up to a NULL. Writing to them changes nothing. */
extern const char *const harmless_devices[];

/* Only for a process in a new mount namespace. Fills in the view's overlays and scratch space. */
int mounts_arrange(const struct view_plan *plan, struct view *view, struct error *err);

#endif

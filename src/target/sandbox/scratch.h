/* Takes back what a run wrote through a view's overlays. */
#ifndef TARGET_SANDBOX_SCRATCH_H
#define TARGET_SANDBOX_SCRATCH_H

#include "base/map.h"
#include "target/sandbox/view.h"

/* A zeroed one keeps nothing. */
struct scratch {
    uint64_t free_files, free_blocks; /* when it was last marked */
    struct map kept;                  /* the sizes of what the start-up wrote, by inode */
};

/* Notes how full the scratch space is, and tells later whether that has changed. */
void scratch_mark(struct scratch *scratch, const struct view *view);
bool scratch_has_changed(const struct scratch *scratch, const struct view *view);

/* What is there now outlasts every cleaning, since each run begins after it was written. */
void scratch_keep(struct scratch *scratch, const struct view *view);
void scratch_forget(struct scratch *scratch);

/* Removes all but what is kept and the file `spared`, if that is not NULL. Says whether it could.
 */
bool scratch_clean(struct scratch *scratch, const struct view *view, const char *spared);

#endif

/*
 * A scratch working folder for where there is no overlay. It holds copies of the real one's small
 * files and links to all else, below folders of links that stand for its ancestors. So relative
 * paths read what they did, and new files land in scratch space.
 */
#ifndef TARGET_SANDBOX_MIRROR_H
#define TARGET_SANDBOX_MIRROR_H

#include "base/array.h"
#include "base/error.h"

struct mirror;

/*
 * Mirrors the canonical `folder` at `base` + `folder`, and makes an empty `base` + MIRROR_TEMP.
 * `shared`, unless NULL, is a file that must be linked and never copied.
 */
#define MIRROR_TEMP ".tmp"
int mirror_open(const char *base, const char *folder, const char *shared, struct mirror **out,
                struct error *err);
void mirror_close(struct mirror *mirror);

/* What has been written so far stays. */
void mirror_keep(struct mirror *mirror);
/* Undoes what has been written since. */
void mirror_clean(struct mirror *mirror);

#endif

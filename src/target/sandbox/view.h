/*
 * The machine as a target sees it: namespaces in which there is no network and every file system is
 * read-only, with overlays that send the writes to some folders into scratch space. They are made
 * once and held by descriptors, so any number of processes can join them.
 */
#ifndef TARGET_SANDBOX_VIEW_H
#define TARGET_SANDBOX_VIEW_H

#include "base/strings.h"
#include "target/pins.h"

#define VIEW_NAMESPACES 4

/* All paths are canonical, and the lists end with NULL. */
struct view_plan {
    char *const *overlaid;
    const char *const *writable; /* these stay as they are; may be NULL */
    const char *own_folder;      /* an empty one, which gets a file system of its own */
    const struct pins *pins;     /* may be NULL */
    const char *sysroot;         /* one of the overlaid, or NULL */
    strings lent;                /* for sysroot_lay_out */
};

struct overlay {
    char *folder;
    int upper;   /* what has been written, as a folder of the scratch space */
    int context; /* from fsopen */
};

struct view {
    int namespaces[VIEW_NAMESPACES];
    int root, scratch; /* the view's "/", and the file system that holds the uppers */
    ARRAY(struct overlay) overlays;
};

/* Fails where Linux grants no namespaces. A folder that takes no overlay is left read-only. */
int view_open(const struct view_plan *plan, struct view **out, struct error *err);
void view_close(struct view *view);

/* Whether this folder of the plan has got its overlay. */
bool view_overlays(const struct view *view, const char *folder);

/* Makes up to `count` sockets that do not block in its network. Returns how many, or 0 with errno.
 */
size_t view_make_sockets(const struct view *view, int family, int type, int *fds, size_t count);

/* Moves the calling process in. It must have one thread. Returns 0, or -1 with errno. */
int view_enter(const struct view *view);

#endif

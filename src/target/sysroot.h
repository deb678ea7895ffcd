/*
 * --sysroot: the target has another system's tree as its root. All else, the supervisor included,
 * stays outside, and knows the tree's files by their paths on this machine. Inside, the machine's
 * own root lies at SYSROOT_HOST, and links lead there for what the target needs of it.
 */
#ifndef TARGET_SYSROOT_H
#define TARGET_SYSROOT_H

#include "target/target.h"

#define SYSROOT_HOST "/.ptortoise-host"

/* The caller frees the paths that these return. */

/* Our path for what the tree has at `path`, with its links followed inside it; or NULL. */
char *sysroot_resolve(const char *root, const char *path);
/* The same for a file that the target is to find or make there; if its folder is missing, `path`.
 */
char *sysroot_place(const char *root, const char *path);
/* The target's path for our absolute `path`. */
char *sysroot_inside(const char *root, const char *path);
/* Our path for a file of a mapping, named from either side. With no `root`, it must be from ours.
 */
char *sysroot_outside(const char *root, const char *path);

/* Our path for the program that a command names: the tree's, if that has one. Otherwise NULL. */
char *sysroot_find_program(const char *root, const char *name);
/* Fails unless the tree has the loader that the program at `path` asks for. */
int sysroot_check_loader(const char *root, const char *path, struct error *err);

/* The paths of this machine that the target's command and variables name. */
strings sysroot_list_named(const struct target *target);
/* Makes in the folder `layer`, which is to lie over the tree, SYSROOT_HOST and links for those of
 * `lent` that the tree lacks. */
int sysroot_lay_out(const char *root, const char *layer, const strings *lent, struct error *err);

/* Moves the calling process in, keeping its working folder. Returns 0, or -1 with errno. */
int sysroot_enter(const char *root);

#endif

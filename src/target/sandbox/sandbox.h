/*
 * What confines a target. It reads what it could before. Its writes to the working folder and to
 * temporary folders go to scratch space, and are undone before the next run. It can change no other
 * file, signal no other process and reach no network. Each of these rests on the best means that
 * the kernel grants, and sandbox_gaps says what is left open.
 */
#ifndef TARGET_SANDBOX_SANDBOX_H
#define TARGET_SANDBOX_SANDBOX_H

#include "base/error.h"
#include "target/target.h"

struct sandbox;

/* With `target->unconfined`, it is no more than a folder for the input. `target` must outlive it.
 */
int sandbox_open(const struct target *target, struct sandbox **out, struct error *err);
void sandbox_close(struct sandbox *sandbox);
/* Builds it anew, with the pinned files in their places. No process may be inside. */
int sandbox_renew(struct sandbox *sandbox, struct error *err);

/* What a target can still do that it should not, as a phrase; empty if there is nothing. */
const char *sandbox_gaps(const struct sandbox *sandbox);

/* Put before an absolute path, this leads us to the file that the target sees there. */
const char *sandbox_root(const struct sandbox *sandbox);
/* An empty folder for the input, by the target's name for it. */
const char *sandbox_input_folder(const struct sandbox *sandbox);
/* The file of -f as a canonical path, or NULL. */
const char *sandbox_input_path(const struct sandbox *sandbox);
/* Whether that file is the user's real one, which others see too. */
bool sandbox_shares_input(const struct sandbox *sandbox);

/* The path of --socket unix:PATH as a canonical one, or NULL. */
const char *sandbox_socket_path(const struct sandbox *sandbox);
/* As view_make_sockets. A sandbox for a server always has a network of its own. */
size_t sandbox_make_sockets(const struct sandbox *sandbox, int family, int type, int *fds,
                            size_t count);

/* Whether a run has written anything since the last of the next three calls. */
bool sandbox_is_dirty(const struct sandbox *sandbox);
/* Undoes that. Says whether it could; if not, the sandbox must be renewed. */
bool sandbox_clean(struct sandbox *sandbox);
/* We have written the file of -f. */
void sandbox_mark(struct sandbox *sandbox);
/* The target is at its start point, so what it has written belongs to every run. */
void sandbox_keep(struct sandbox *sandbox);
/* A new process of the target is about to start from its beginning. */
void sandbox_forget(struct sandbox *sandbox);

/*
 * Confines the calling process, which has one thread, and moves it to the working folder. It closes
 * all descriptors above 2 but those in `kept`. Returns 0, or -1 with errno.
 */
int sandbox_enter(const struct sandbox *sandbox, const int *kept, size_t n_kept);
/* For a process inside whose host has died: removes what it can of the scratch space. */
void sandbox_abandon(const struct sandbox *sandbox);

#endif

/* The host's side of --call: the driver and its plan as files in memory, and each input there. */
#ifndef TARGET_CALL_CALL_H
#define TARGET_CALL_CALL_H

#include "base/file.h"
#include "target/call/callee.h"
#include "target/shared_file.h"
#include "target/target.h"

/* The driver's name among a process's mappings. */
#define CALL_DRIVER_NAME "ptortoise-call"

/* Zeroed for a target that is a whole program. */
struct call {
    struct shared_file driver, shared;
    struct call_file *file; /* in `shared` */
    struct callee callee;
};

/* `file` leads to the target's `path`. call_close is due even if this fails. */
int call_open(struct call *call, const struct target *target, const char *file, const char *path,
              struct error *err);
void call_close(struct call *call);

/* Whether a function takes the input as a file. */
bool call_needs_path(const struct call *call);
/* Gives the driver the paths by which the target knows its own file and any input file. */
void call_set_paths(struct call *call, const char *path, const char *input_path);

int call_feed(struct call *call, struct bytes input, struct error *err);

/*
 * In the child that is to become the target, whose parent has both files: sets its environment up,
 * and returns what to execute in place of `program`, which the target knows as `seen_as`.
 */
const char *call_prepare_exec(const struct call *call, const char *program, const char *seen_as);

/* Fails if the driver has said that it cannot make the calls. */
int call_check(const struct call *call, const char *path, struct error *err);

#endif

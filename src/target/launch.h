/* A target made ready to start: its sandbox, its input file, and the way into its program. */
#ifndef TARGET_LAUNCH_H
#define TARGET_LAUNCH_H

#include "target/call/call.h"
#include "target/input.h"
#include "target/socket/client.h"

/* A library for the target's loader to load first, and memory that it shares with us. */
struct preload {
    const char *path;
    const char *variable; /* in which it is told the path of that memory */
    int fd;
    uint32_t *run; /* a word there, raised before and after each run: odd during one */
    bool
        *wants_restart; /* unless NULL, a flag there: the next run gets a new root, and clears it */
    /* Unless 0, -m stays a limit on address space, and leaves the library this much. */
    uint64_t reserved_bytes;
    const char *program; /* unless NULL, a copy of a static program to execute in its place */
};

/* What may differ from one start of the target to the next. */
struct launch_mode {
    bool bind_now;
    bool preloads;        /* the launch's `preload`, which then has to enforce -m itself */
    bool is_under_ptrace; /* for its whole run */
};

/* The owner fills in the first group, and zeroes the rest. It must not move once it is open. */
struct launch {
    struct target target;
    const struct preload *preload; /* may be NULL */
    bool inherits_stdin, show_output;
    bool keeps_stderr;       /* for launch_last_words; launch_open may set it too */
    bool notes_reads;        /* for input_was_read; and this too */
    uint64_t reserved_bytes; /* of address space, which are ours and do not count toward -m */

    char *path; /* the program's, absolute */
    int crash_exit_code;
    struct sandbox *sandbox;
    struct input input;
    struct call call;
    struct client *client; /* NULL unless the target is a server */
    int stderr_fd;         /* or -1 */
    size_t n_replaced;     /* the pinned files that the sandbox stands in for */
    uint64_t next_look_us;
    bool is_spoilt; /* the sandbox could not be cleaned */
};

/* launch_close is due even if this fails. */
int launch_open(struct launch *launch, struct error *err);
void launch_close(struct launch *launch);

/*
 * Whether the sandbox has to be renewed before the next run, which no process of the target may
 * outlive. Unless `at_once`, it looks at the pinned files only now and then.
 */
bool launch_is_stale(struct launch *launch, bool at_once);
int launch_renew(struct launch *launch, struct error *err);

/* Undoes what the last run wrote, and puts the next input in place. */
int launch_feed(struct launch *launch, struct bytes input, struct error *err);
/* Undoes also what the start-up wrote, for a process that starts from its beginning. */
void launch_rewind(struct launch *launch);

/*
 * Confines the calling process, which is to be the target's parent. Of its descriptors, it keeps
 * those that the target needs and the `n_kept` given. Returns 0, or -1 with errno.
 */
int launch_enter(const struct launch *launch, const int *kept, size_t n_kept);
/* Turns a child of that process into the target. Returns only on failure, with the errno. */
int launch_exec(const struct launch *launch, struct launch_mode mode);

/* Set the cause and the remedy for a failure of those two; errno 0 is a death in exec. Return -1.
 */
int launch_explain_entry(const struct launch *launch, int entry_errno, struct error *err);
int launch_explain(const struct launch *launch, int launch_errno, struct error *err);

/* A path by which we can read the file that the target has at `path`. With no launch, that is
 * `path`. The caller frees it. */
char *launch_reach(const struct launch *launch, const char *path);

/* The end of what the run has written to standard error, if that is kept. The caller frees it. */
char *launch_last_words(const struct launch *launch);

/* Makes a crash of an exit that the target's description counts as one. */
void launch_judge(const struct launch *launch, struct ending *ending);

#endif

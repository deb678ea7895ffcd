/* Crash files into bugs: each is run again natively, and grouped by its fault and its stack. */
#ifndef TRIAGE_TRIAGE_H
#define TRIAGE_TRIAGE_H

#include <signal.h>

#include "base/array.h"
#include "base/strings.h"
#include "trace/tracer.h"

/*
 * Every string here belongs to the `struct triage`. Names come from files and from the target, so
 * they are not safe to print as they are.
 */

struct bug_frame {
    char *text;     /* all of the below on one line, as "libz.so.1+0x4f10 in inflate at a.c:12" */
    char *module;   /* a path; NULL outside all files */
    uint64_t vaddr; /* as objdump shows it; a caller's is its return address */
    char *function; /* NULL without symbols */
    char *source;   /* FILE:LINE; NULL without debug information */
};

struct bug_stack {
    ARRAY(struct bug_frame) frames; /* innermost first */
};

struct bug_branch {
    const char *kind; /* "branch", "jump", "call", "return" or "far" */
    struct bug_frame from, to;
};

struct bug_input {
    char *path;
    uint64_t size;
};

struct bug {
    char id[17];      /* the same for this bug in any folder, as long as the program is */
    const char *kind; /* such as "heap-overflow"; docs/crashes.md lists them */
    char *summary;    /* one line, such as "write of 1 byte at offset 13 of a block of 13 bytes" */
    const char *access; /* "read", "write", "execute" or NULL */
    bool has_address;
    uint64_t address;
    int signal;
    char *instruction; /* NULL unless one faulted */
    bool needs_guard;  /* it crashes under the heap guard only */

    struct bug_frame place; /* the innermost frame outside the run-time libraries */
    struct bug_stack stack, allocated_at, freed_at;
    ARRAY(struct bug_branch) branches; /* the last before the fault, oldest first */

    ARRAY(struct bug_input) inputs; /* smallest first; all else describes the first */
    size_t n_stacks;                /* different ones among the inputs */
    unsigned n_reproduced, n_tries;
    char *command, *gdb_command; /* for sh, from any folder */
};

/* A zeroed one is empty. */
struct triage {
    ARRAY(struct bug) bugs;                         /* those that corrupt memory first */
    strings unreproduced, timed_out, out_of_memory; /* paths */
    strings notes, warnings;
    size_t n_files;
};

/* Zeroes are the defaults. */
struct triage_options {
    /*
     * How to run the program. What this leaves open, each instance's `campaign` file says. With an
     * `argv`, the folder may be any fuzzer's, or just hold inputs.
     */
    struct tracer_options run;
    unsigned timeout_ms;
    unsigned depth;  /* how many of the program's own frames tell bugs apart; by default one */
    bool no_guard;   /* never use the heap guard */
    bool only_group; /* leave out the branches, and the runs that count `n_reproduced` */
    void (*progress)(void *context, size_t done, size_t total); /* may be NULL */
    void *context;
    const volatile sig_atomic_t *stop; /* may be NULL; once it is set, the work fails */
};

/*
 * `path` is an output folder, one instance's folder, a folder of inputs or one input. A campaign
 * may be running there, and nothing is written there. triage_free is due even if this fails.
 */
int triage_folder(const char *path, const struct triage_options *options, struct triage *out,
                  struct error *err);
void triage_free(struct triage *triage);

#endif

/* Crash files into bugs: each is run again natively, and grouped by its fault and its stack. */
#ifndef TRIAGE_TRIAGE_H
#define TRIAGE_TRIAGE_H

#include <signal.h>

#include "base/array.h"
#include "base/strings.h"
#include "trace/tracer.h"
#include "triage/fingerprint.h"
#include "triage/severity.h"

#define MAX_TRIAGE_DEPTH 64
/* Larger files are not run. */
#define MAX_CRASH_FILE_SIZE ((size_t)256 << 20)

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
    uint64_t size, hash;
};

struct bug_place {
    uint64_t id; /* that a bug at this place alone would have */
    struct bug_frame frame;
};

enum bug_novelty {
    NOVELTY_UNKNOWN, /* there is no baseline */
    NOVELTY_NEW,
    NOVELTY_KNOWN,
};

/* A bug's smallest input, and what it takes to run that again. */
struct bug_example {
    struct bytes input;
    struct finding *finding;
    const struct crash_source *source;
};

/* Hangs and memory blow-ups are described in the same way. */
struct bug {
    char id[17]; /* the same for this bug in any folder, as long as the program is */
    struct fingerprints fingerprints; /* and these in other builds too */
    enum bug_novelty novelty;
    struct rating rating; /* the worst of any input */
    size_t worst_input;
    const char *kind; /* such as "heap-overflow"; docs/crashes.md lists them */
    char *summary;    /* one line, such as "write of 1 byte at offset 13 of a block of 13 bytes" */
    const char *access; /* "read", "write", "execute" or NULL */
    bool has_address;
    uint64_t address;
    int signal;
    char *instruction;  /* NULL unless one faulted */
    bool needs_guard;   /* it crashes under the heap guard only */
    uint64_t allocated; /* of a memory blow-up: the bytes that its place asked for */

    struct bug_frame place;         /* the innermost frame outside the run-time libraries */
    ARRAY(struct bug_place) places; /* of all inputs, the lowest first */
    struct bug_stack stack, allocated_at, freed_at;
    ARRAY(struct bug_branch) branches; /* the last before the fault, oldest first */

    ARRAY(struct bug_input) inputs; /* smallest first; all else describes the first */
    size_t n_stacks;                /* different ones among the inputs */
    unsigned n_reproduced, n_tries;
    char *command, *gdb_command; /* for sh, from any folder */
    struct bug_example example;
};

typedef ARRAY(struct bug) triage_list;

enum fate {
    FATE_FIXED,
    FATE_STILL_THERE,
    FATE_ANOTHER_BUG,
    FATE_HANG,
    FATE_UNTESTED,
};

/* What has become of a bug in the baseline. */
struct bug_verdict {
    const struct earlier_bug *earlier;
    enum fate fate;
    const struct bug *now; /* what it is or shows today; or NULL */
};

/* A zeroed one is empty. */
struct triage {
    triage_list bugs;                               /* those that corrupt memory first */
    triage_list hangs;                              /* and memory blow-ups */
    strings unreproduced, timed_out, out_of_memory; /* paths of crash files */
    strings ended;                                  /* paths of hang files that did not hang */
    strings notes, warnings;
    size_t n_files, n_hang_files;
    unsigned depth;
    bool has_baseline;
    ARRAY(struct bug_verdict) verdicts;
    struct crash_sources *sources;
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
    bool no_hangs;   /* run no hang files, and without a baseline only list what times out */
    const struct baseline *baseline; /* may be NULL; it must outlive the result */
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

/* Those that are not in the baseline, which without one is all. */
size_t triage_count_new(const triage_list *bugs);

/* The bugs and then the hangs, as one list; NULL after the last. */
static inline struct bug *triage_bug_at(const struct triage *triage, size_t index)
{
    if (index < triage->bugs.count)
        return &triage->bugs.items[index];
    index -= triage->bugs.count;
    return index < triage->hangs.count ? &triage->hangs.items[index] : NULL;
}

#endif

/*
 * The one description of a target: how the program starts, and what counts as its crash. Fuzzing,
 * the guard, probes, triage and the printed commands all run it from this.
 */
#ifndef TARGET_TARGET_H
#define TARGET_TARGET_H

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/error.h"
#include "base/strings.h"
#include "target/ending.h"
#include "target/idle.h"

#define MAX_INPUT_SIZE (1 << 20)
/* Without -m, a run is stopped when its processes hold this much. libFuzzer's figure. */
#define DEFAULT_RESIDENT_MB 2048

/*
 * The variables that change what is loaded or how it fails. No others are ever stored, since an
 * environment holds secrets.
 */
/* clang-format off */
#define TARGET_VARIABLES                                                                           \
    "AFL_CRASH_EXITCODE", "AFL_PRELOAD", "LD_PRELOAD", "LD_LIBRARY_PATH", "LD_AUDIT",              \
    "LD_BIND_NOW", "GLIBC_TUNABLES", "MALLOC_CHECK_", "MALLOC_PERTURB_", "G_SLICE", "G_DEBUG",     \
    "ASAN_OPTIONS", "UBSAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS", "LSAN_OPTIONS", "GODEBUG",     \
    "PTORTOISE_NO_WATCH"
/* clang-format on */
#define TARGET_VARIABLE_COUNT (sizeof((const char *[]){TARGET_VARIABLES}) / sizeof(char *))
extern const char *const target_variable_names[TARGET_VARIABLE_COUNT];

/* Bugs that count only if --detect asks for them. */
enum detection {
    DETECT_LEAKS = 1,
    DETECT_UNSET = 2,
};

/* Zeroes are the defaults. A copy by value borrows its strings from the original. */
struct target {
    char *const *argv;           /* the program, looked up in PATH, and its arguments with any @@ */
    const char *cwd;             /* where it runs; NULL for our own folder */
    const char *input_path;      /* -f: where it reads its input, as seen from `cwd` */
    const char *input_extension; /* -e */
    uint64_t memory_limit_mb;    /* -m: of address space */
    bool no_memory_limit;        /* -m none: not even DEFAULT_RESIDENT_MB */
    const char *variables[TARGET_VARIABLE_COUNT]; /* NULL leaves one as our environment has it */
    unsigned detections;                          /* --detect: bits of enum detection */
    bool unconfined;                              /* --no-sandbox */
    const char *const *writable;                  /* --writable: absolute paths, then NULL */
    const char *call;                             /* --call: see call/script.h */
    const char *socket;                           /* --socket: see socket/endpoint.h */
    const char *sysroot;                          /* --sysroot: canonical */
    struct idle_waits idle;                       /* learnt from the seeds */
    struct pins *pins;                            /* the files to keep to; may be NULL */
    strings owned;
};

/* Frees the blocks that were given to target_own. */
void target_free(struct target *target);
/* Takes a block from malloc over, and returns it. */
void *target_own(struct target *target, void *block);
/* A copy that owns all its strings. */
struct target target_copy(const struct target *from);

/* Adds a copy of `text` to a list of the target's that ends with NULL, or is NULL. */
void *target_append(struct target *target, const void *list, const char *text);

/* The value that the target will see, or NULL. */
const char *target_variable(const struct target *target, const char *name);
/* Stores a copy, if `name` is one of TARGET_VARIABLES. */
void target_set_variable(struct target *target, const char *name, const char *value);
/* Writes down what is so far implied: our folder, and the variables of our environment. */
void target_settle(struct target *target);

/*
 * Fills in from `stored` what `target` leaves open: the variables, and without an `argv` all else
 * too. Says in `notes` where the two differ, and which stored variables apply.
 */
void target_inherit(struct target *target, const struct target *stored, strings *notes);
/* What differs between two settled targets, as a noun; or NULL. With `only_arguments`, only how the
 * input is passed counts. */
const char *target_difference(const struct target *a, const struct target *b, bool only_arguments);

/* The exit code that AFL_CRASH_EXITCODE names, or -1. */
int target_crash_exit_code(const struct target *target);
/* The limit on a run's resident memory; 0 for none. */
uint64_t target_resident_limit(const struct target *target);
/* Sets the cause and the remedy for something that outgrew that. Returns -1. */
int target_explain_memory(const char *what, struct error *err);

/* Whether a shell could start it, and give it its input, without ptortoise. */
bool target_is_plain_command(const struct target *target);
/* Whether any of the arguments holds @@. */
bool target_names_input(const struct target *target);
/* The argument with `path`, unless that is NULL, for each @@. The caller frees it. */
char *target_substitute(const char *argument, const char *path);

#endif

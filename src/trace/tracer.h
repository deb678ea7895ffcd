/* Runs a target on one input after another and returns its PT packets. */
#ifndef TRACE_TRACER_H
#define TRACE_TRACER_H

#include "base/error.h"
#include "target/supervisor.h"
#include "trace/backend.h"

enum tracer_kind {
    TRACER_AUTO,
    TRACER_PT,   /* Intel PT through perf_event */
    TRACER_SOFT, /* a translator that writes the same packets */
    TRACER_NONE, /* no packets: the program as it runs natively */
};

enum exec_mode {
    EXEC_AUTO,
    EXEC_SNAPSHOT, /* one process, restored after each run */
    EXEC_FORK,     /* a fork server, stopped just before the input is first touched */
    EXEC_SPAWN,    /* a new process for each input */
};

/* Zeroes are the defaults. All strings must outlive the tracer. */
struct tracer_options {
    struct target target;
    enum tracer_kind kind;
    enum exec_mode exec_mode;
    const char *const *modules; /* file names to trace; with none, all but the run-time libraries */
    size_t n_modules;
    const struct preload *preload;
    /* With TRACER_NONE: the caller's own steps, which put each run under an observer; or NULL. */
    struct backend *observing;
    bool inherit_stdin;   /* the target reads our standard input, and is given no input of ours */
    const char *start_at; /* --start-at */
    bool single_run;      /* no start-up is worth saving */
    /* Symbols are bound once, and the edges before the start point are not reported. */
    bool for_campaign;
    bool show_output; /* pass the target's standard output and error on */
};

/* What "auto" came to. Any run may step it down further. */
struct tracer_choice {
    enum tracer_kind kind;
    enum exec_mode exec_mode;
    const char *program_path; /* absolute */
    char why_soft[512];       /* one line if auto could not take pt; otherwise empty */
    bool ignores_input;       /* the target reached its end without touching the input */
    char why_fork[256];       /* one line: why snapshots last stopped; empty if never */
    char why_spawn[256];      /* one line if auto could not take fork; otherwise empty */
    char sandbox_gaps[512];   /* see sandbox_gaps */
};

struct tracer;

/* The target runs on the CPUs that the caller is allowed, so pin before opening. */
int tracer_open(const struct tracer_options *options, struct tracer **out, struct error *err);
/* Ends every process of the target. */
void tracer_close(struct tracer *tracer);

const struct tracer_choice *tracer_choice(const struct tracer *tracer);

/* How the target is started, and what it sees. */
const struct launch *tracer_launch(const struct tracer *tracer);
/* For `observing`. */
struct supervisor *tracer_supervisor(struct tracer *tracer);

/* A crash, a timeout and a damaged trace are results. Failure means that we could not run it. */
int tracer_run(struct tracer *tracer, struct bytes input, unsigned timeout_ms,
               struct execution *out, struct error *err);

/* The same in a process that has seen no other input, and that may then serve the next ones. */
int tracer_run_anew(struct tracer *tracer, struct bytes input, unsigned timeout_ms,
                    struct execution *out, struct error *err);
/* The last input again, in a fork that knows nothing of snapshots. */
int tracer_run_fresh(struct tracer *tracer, struct bytes input, unsigned timeout_ms,
                     struct execution *out, struct error *err);
/* Takes no more snapshots: for good, or for a while if they have worked for long. */
void tracer_step_down(struct tracer *tracer, const char *why);

const char *tracer_kind_name(enum tracer_kind kind);
const char *exec_mode_name(enum exec_mode mode);

#endif

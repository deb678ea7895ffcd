/* What the pt and soft tracers each add to the process control that they share. */
#ifndef TRACE_BACKEND_H
#define TRACE_BACKEND_H

#include <sys/types.h>

#include "agent/abi.h"
#include "base/error.h"
#include "trace/execution.h"
#include "trace/selection.h"

struct backend {
    const struct backend_ops *ops;
    uint64_t grace_us;       /* `serve` adds time that a run may take beyond its limit */
    uint64_t reserved_bytes; /* of the target's address space, which -m must not count */
};

/* A backend leaves NULL the steps that it does not need. They are listed in the order of use. */
struct backend_ops {
    /* A new process is about to get its agent, and all older ones are gone. */
    void (*adopt)(struct backend *, struct agent_boot *);
    /*
     * The process waits at the program's entry point, with its libraries loaded: once for a fork
     * server, before every run when spawning.
     */
    int (*loaded)(struct backend *, pid_t pid, struct error *);
    /* A run is about to begin. */
    void (*reset)(struct backend *);
    /* The process that will run the input exists, and waits until this returns. */
    int (*attach)(struct backend *, pid_t pid, struct error *);
    /* Called whenever the target asks for attention, and every few milliseconds. */
    int (*serve)(struct backend *, struct error *);
    /* All processes of the run are gone and `ending` is set: fill in the rest. */
    int (*collect)(struct backend *, struct execution *, struct error *);
    void (*destroy)(struct backend *);
};

#endif

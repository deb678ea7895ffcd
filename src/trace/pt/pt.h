/* The pt tracer: Intel Processor Trace through the kernel's stock perf_event driver. */
#ifndef TRACE_PT_PT_H
#define TRACE_PT_PT_H

#include "target/launch.h"
#include "trace/backend.h"

/*
 * Fails, with a one-line cause and a remedy, unless a short trial has produced packets. Targets
 * are pinned to the CPU that the caller is on, or was on a moment ago. `selection` must outlive it.
 *
 * A process may outlive a run and be attached again. In between it must map no code, or else be
 * given to `loaded` again.
 */
int pt_backend_create(const struct selection *selection, const struct launch *launch,
                      struct backend **out, struct error *err);

/* What a backend created here and now would have to work with. */
struct pt_abilities {
    int cpu;
    unsigned n_filters;
    bool filters_by_file; /* the kernel refuses them by address */
    size_t buffer_size;
};

/* Fails as pt_backend_create does. Tries to grow the buffer to `wanted_size`, a power of two or 0.
 */
int pt_probe(size_t wanted_size, struct pt_abilities *out, struct error *err);

#endif

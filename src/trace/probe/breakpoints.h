/* A plan's points as int3 instructions in the memory of stopped tracees. */
#ifndef TRACE_PROBE_BREAKPOINTS_H
#define TRACE_PROBE_BREAKPOINTS_H

#include "target/proc_maps.h"
#include "trace/probe/emulation.h"
#include "trace/probe/probe.h"

#define NO_POINT UINT32_MAX

/* Shared by all tasks: a forked child inherits the int3, and the limit on hits is for the run. */
struct breakpoint {
    uint32_t hits;
    uint8_t original;
    bool planted; /* somewhere, so `original` is known */
    bool spent;   /* it is not to be put back */
    struct emulation emulation;
};

struct placement {
    uint64_t start, end, file_offset;
    uint32_t module;
};

/* Where one task has the plan's modules. A zeroed one is empty. */
struct placements {
    ARRAY(struct placement) ranges;
    bool complete; /* every module is there */
};

struct breakpoints {
    const struct probe_plan *plan;
    struct breakpoint *each;
    struct proc_maps maps;
    bool any_planted;
    int failure; /* the errno, if the memory of the target is closed to us */
};

void breakpoints_init(struct breakpoints *breakpoints, const struct probe_plan *plan);
void breakpoints_free(struct breakpoints *breakpoints);

/* Looks where the task's modules are now, and plants all points there that are not spent. */
void breakpoints_plant(struct breakpoints *breakpoints, pid_t tid, struct placements *placements);
/* The point that was planted at a run-time address, or NO_POINT. */
uint32_t breakpoints_find(const struct breakpoints *breakpoints,
                          const struct placements *placements, uint64_t address);

void breakpoints_lift(struct breakpoints *breakpoints, pid_t tid, uint32_t point, uint64_t address);
void breakpoints_restore(const struct breakpoints *breakpoints, pid_t tid, uint32_t point,
                         uint64_t address);

#endif

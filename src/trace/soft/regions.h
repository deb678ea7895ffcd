/* The pieces of code that a target's processes have run, and the layout that packets refer to. */
#ifndef TRACE_SOFT_REGIONS_H
#define TRACE_SOFT_REGIONS_H

#include "agent/soft/abi.h"
#include "target/launch.h"
#include "target/proc_maps.h"
#include "trace/execution.h"
#include "trace/selection.h"

struct code_region {
    uint32_t id;
    uint64_t start, end;
    uint64_t alias; /* added to an address, gives its name in packets */
    bool traced;
};

/* Zeroed but for `selection`, before its first use. */
struct regions {
    const struct selection *selection;
    const struct launch *launch;
    ARRAY(struct known_region) known;
    ARRAY(struct code_mapping) mappings;
    struct layout layout;
    struct proc_maps maps; /* of the process that asked last */
    pid_t maps_pid;
    uint32_t maps_epoch;
};

enum region_result {
    REGION_FOUND,
    REGION_NOT_CODE,
    REGION_NO_ROOM
};

enum region_result regions_find(struct regions *regions, const struct request *request,
                                struct code_region *out);
/* To be called when a process id may have come to mean other mappings. */
void regions_forget_maps(struct regions *regions);

/* Names all code that was run, traced or not. Valid until the next call of this module. */
const struct layout *regions_layout(struct regions *regions);

/* Leaves it empty and usable. */
void regions_clear(struct regions *regions);

#endif

/* The program's code into the cache's, one stretch of control flow at a time. */
#ifndef TRACE_SOFT_TRANSLATE_H
#define TRACE_SOFT_TRANSLATE_H

#include "trace/soft/cache.h"
#include "trace/soft/regions.h"

struct code_source {
    pid_t tid; /* a waiting thread that has the code mapped */
    const struct code_region *region;
    uint64_t stop_pc; /* control must reach this address through the run-time system */
};

struct translation {
    uint32_t code;  /* runs what is at the address now; 0 if that cannot be read */
    uint32_t entry; /* for branches to the address, whatever it holds later */
};

/* Translates `pc` unless that was done before. The cache must have room. */
struct translation translate(struct code_cache *cache, const struct code_source *source,
                             uint64_t pc);

#endif

/*
 * Reads the operands of given instructions, at breakpoints in a native run of the target. It needs
 * no packets, so it serves both tracers.
 */
#ifndef TRACE_PROBE_PROBE_H
#define TRACE_PROBE_PROBE_H

#include "base/array.h"
#include "base/file.h"
#include "cfg/x86/operand.h"
#include "trace/tracer.h"

#define PROBE_MAX_BYTES 128

enum probe_kind {
    PROBE_VALUES,    /* `width` bytes of each operand */
    PROBE_VECTORS,   /* the same, but a register operand's `base` is the N of xmmN or ymmN */
    PROBE_POINTEES,  /* what the two operands point to */
    PROBE_ARGUMENTS, /* what the first two pointers among a call's arguments point to */
    PROBE_SIZES,     /* a call's first three arguments themselves, one after the other */
};

/* An instruction of at least two bytes. Its operands are read before it runs. */
struct probe_point {
    uint32_t module; /* an index into the plan's paths */
    uint64_t file_offset, vaddr;
    struct operand operands[2];
    uint8_t kind, width;
    int8_t length; /* the register that limits the pointees, or INSN_NO_REGISTER */
};

struct probe_plan {
    const char *const *paths; /* as /proc/PID/maps shows them; NULL for one without points */
    size_t n_paths;
    const struct probe_point *points; /* sorted by module and offset, with no two at one place */
    size_t n_points;
    /* These two let a hot loop run at full speed. Each point's first hit is always read. */
    uint32_t max_hits_each, max_readings;
    unsigned timeout_ms; /* each hit adds some time to it */
};

struct probe_reading {
    uint32_t point, nth; /* this was the point's hit number `nth`, from 0 */
    uint8_t size[2];     /* less than was asked for where memory ends */
    uint8_t data[2][PROBE_MAX_BYTES];
};

/* The same for the same hit in another run. */
static inline uint64_t probe_hit_key(const struct probe_reading *reading)
{
    return (uint64_t)reading->point << 32 | reading->nth;
}

/* Zeroed before its first use. The owner frees the array. */
struct probe_log {
    ARRAY(struct probe_reading) readings; /* in the order of the hits */
    bool timed_out;
};

struct prober;

/* It takes the target and the way of executing it from `options`, and starts it when first needed.
 */
struct prober *prober_create(const struct tracer_options *options);
void prober_close(struct prober *prober);

/*
 * Runs the target in a fork from its start point, and replaces what `log` held. Points count from
 * the first touch of the input, in every thread and child, and in libraries whenever they are
 * loaded. A crash or a timeout leaves what was read until then. No process of the run outlives it.
 */
int probe_run(struct prober *prober, const struct probe_plan *plan, struct bytes input,
              struct probe_log *log, struct error *err);

#endif

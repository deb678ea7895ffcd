/* What one run of the target leaves: how it ended, its packets, and where its code lay. */
#ifndef TRACE_EXECUTION_H
#define TRACE_EXECUTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "target/ending.h"

/* A piece of code, at the addresses by which the packets name it. */
struct code_mapping {
    const char *path;
    uint64_t start, end, file_offset;
    const uint8_t *bytes; /* the code itself if it has no file, as the vDSO; otherwise NULL */
    bool traced;          /* false: the packets pass through it, but it is not to be counted */
};

#define MAX_HARDWARE_FILTERS 4

/* All that a decoder must know to read a stream. */
struct layout {
    uint64_t version; /* within one tracer, equal versions mean equal contents; never 0 */
    const struct code_mapping *mappings;
    size_t n_mappings;
    struct {
        uint64_t start, end;
    } filters[MAX_HARDWARE_FILTERS];
    size_t n_filters;
    bool skips_untraced; /* packets stop in code that is not traced, wherever it lies */
    uint16_t cpu_family; /* 0 unless a CPU wrote the packets */
    uint8_t cpu_model, cpu_stepping;
};

/* Packets that start with a PSB. A run has several if threads or layouts must be kept apart. */
struct packet_stream {
    const uint8_t *packets;
    size_t size;
    const struct layout *layout;
};

/* What the process ran once for all inputs, between its entry point and the start point. */
struct startup {
    uint64_t version; /* changes with the rest */
    struct packet_stream *streams;
    size_t n_streams;
};

/* The tracer owns all that this points to, until its next run. */
struct execution {
    struct ending ending;
    const struct startup *startup;
    bool restored;        /* the process had run other inputs before */
    bool truncated;       /* packets were lost for lack of room */
    bool worth_repeating; /* the tracer has adapted, so that the same input may now be traced whole
                           */
    bool loaded_code;     /* it mapped a library after the entry point */
    bool needs_restart;   /* the backend can go on only with a new process */
    const char *why_truncated; /* static text, or NULL */
    const struct packet_stream *streams;
    size_t n_streams;
    const int32_t *stream_tids; /* the thread that wrote each stream, or 0; NULL if none is known */
};

#endif

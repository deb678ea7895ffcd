/* The two buffers that the kernel fills: packets in the AUX ring, records in the data ring. */
#ifndef TRACE_PT_RING_H
#define TRACE_PT_RING_H

#include <linux/perf_event.h>
#include <stdbool.h>

#include "base/array.h"
#include "trace/pt/machine.h"
#include "trace/pt/pmu.h"

/* Where the packets come from. */
struct pt_host {
    struct pt_machine machine;
    struct pmu pmu;
    int cpu;
};

struct ring_sizes {
    size_t packets, records; /* in bytes; powers of two */
};

/* Zeroed, it is closed. */
struct ring {
    const struct pt_host *host;
    int fd;         /* the holder, to which each run's event sends its output */
    bool is_second; /* this thread has another ring, so the holder is on a thread that has ended */
    struct perf_event_mmap_page *control;
    uint8_t *aux;
    struct ring_sizes sizes;
};

typedef ARRAY(uint8_t) byte_array;

/* All that the rings held during one run. */
struct capture {
    byte_array packets, records;
    uint64_t first_offset; /* of packets.items[0], as records count: from the ring's creation */
    bool exec_ends_chunk;  /* the event had a filter by file, so the driver stopped at each exec */
    bool packets_full, records_full; /* the kernel may have dropped some */
    bool too_long;                   /* we did */
};

/* The most that one run may leave of either. */
#define CAPTURE_LIMIT ((size_t)256 << 20)

/* Takes smaller sizes than `wanted` if no more memory may be locked. */
int ring_open(struct ring *ring, const struct pt_host *host, struct ring_sizes wanted,
              struct error *err);
void ring_close(struct ring *ring);

/* Empties both the rings and `capture`. */
void ring_restart(struct ring *ring, struct capture *capture);
/*
 * Moves what the kernel has finished writing to the end of `capture`. After a loss, the packets
 * stay in the ring: some kernels would go on tracing into the room, and the trace would be all
 * holes.
 */
void ring_drain(struct ring *ring, struct capture *capture);

void capture_clear(struct capture *capture);
void capture_free(struct capture *capture);

#endif

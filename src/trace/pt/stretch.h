/* Cutting packets where tracing paused, and joining the pieces into streams that stand alone. */
#ifndef TRACE_PT_STRETCH_H
#define TRACE_PT_STRETCH_H

#include "trace/pt/ring.h"
#include "trace/pt/spaces.h"

/*
 * The packets up to and including a TIP.PGD. Tasks and code change only in the kernel, so a stretch
 * is never parted, even if the driver handed it over in two chunks.
 */
struct stretch {
    size_t start, end;
    uint64_t ip_before;
    size_t first_ip_at, first_ip_size; /* its first packet with an address; the size may be 0 */
    uint64_t first_ip;
    bool needs_last_ip;      /* that address is compressed against one before the stretch */
    uint64_t interrupted_ip; /* of the FUP that ended it, or 0 */
};

struct scanner {
    struct pt_packet_decoder *decoder;
    size_t offset, size;
    uint64_t last_ip;
};

/* `packets` must start with a whole packet. `last_ip` is the address that came before them. */
struct scanner scanner_open(const uint8_t *packets, size_t size, uint64_t last_ip);
void scanner_close(struct scanner *scanner);
/* What cannot be parsed goes into the last stretch, for the decoder to judge. */
struct stretch scanner_next(struct scanner *scanner);

/* Replaces the contents of `stream` with a PSB+. */
void stretch_begin_stream(byte_array *stream);
/* Writes the first address out in full, since it may be compressed against another stream's. */
void stretch_append(byte_array *stream, const uint8_t *packets, struct stretch stretch);

/*
 * The same, as if an address filter had left out the generated code of `space`. That code cannot
 * be followed, so tracing resumes only at the next packet that names other code.
 */
void stretch_append_known(byte_array *stream, const uint8_t *packets, struct stretch stretch,
                          const struct process_space *space);

/*
 * An event that is enabled again promises neither a PSB nor a whole first address. This writes to
 * `stream` its new `packets` with both, given what it wrote `before`, from a PSB on. Says whether
 * there was an address; if not, `stream` is of no use as the next call's `before`.
 */
bool stretch_continue(byte_array *stream, const byte_array *before, const byte_array *packets);

#endif

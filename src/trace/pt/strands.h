/* The one sequence of packets that all tasks of a run write, parted by thread and era. */
#ifndef TRACE_PT_STRANDS_H
#define TRACE_PT_STRANDS_H

#include "trace/pt/timeline.h"

/* Starts with a PSB and can be decoded alone. */
struct strand {
    era_id era;
    uint32_t tid;
    byte_array packets;
};

/* Zeroed before its first use. */
struct strands {
    ARRAY(struct strand) list;
};

/* Replaces what `strands` held. `timeline` must have a chunk. */
void strands_part(struct strands *strands, const uint8_t *packets, size_t size,
                  const struct timeline *timeline, bool drop_generated);
void strands_free(struct strands *strands);

#endif

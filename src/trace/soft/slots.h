/* The host's view of the threads' slots. The target can write to them, so nothing is trusted. */
#ifndef TRACE_SOFT_SLOTS_H
#define TRACE_SOFT_SLOTS_H

#include "agent/soft/abi.h"
#include "target/shared_file.h"
#include "trace/execution.h"

/* Zeroed while closed. */
struct slots {
    struct shared_file file;
    uint64_t tier; /* see slot_size */
    uint32_t n_dirty;
    size_t sizes[SLOT_COUNT]; /* of the packets that must be cleared */
};

int slots_open(struct slots *slots, struct error *err);
void slots_close(struct slots *slots);

static inline struct thread *slots_thread(const struct slots *slots, uint32_t slot)
{
    return (struct thread *)(slots->file.bytes + slot_offset(slots->tier, slot) + SLOT_THREAD);
}

/* How many bytes of a trace that has filled the slot are good. */
static inline size_t slots_cut_size(const struct slots *slots, uint32_t slot)
{
    return SLOT_OVERRUN(slot_size(slots->tier, slot)) - SLOT_PACKETS;
}

/* A slot's packets, once its threads are gone. Says whether they are all there. */
bool slots_collect(struct slots *slots, uint32_t slot, struct packet_stream *out);

/* Zeroes the packets that were collected, since zeroes mark where the next ones end. */
void slots_clear(struct slots *slots);
/* Zeroes everything. */
void slots_discard(struct slots *slots);

#endif

#include "trace/soft/slots.h"

#include <string.h>
#include <sys/resource.h>

#include "base/memory.h"

/* One command may have a few tracers open, and needs address space for other things too. */
#define PARTS_OF_ADDRESS_SPACE 6
/* A longer trace gives its memory back afterwards. */
#define KEPT_SIZE ((size_t)16 << 20)
/* No packet of ours holds this many zeroes in a row. */
#define END_ZEROES 8

static uint64_t total_size(uint64_t tier)
{
    return slot_offset(tier, slot_count(tier));
}

int slots_open(struct slots *slots, struct error *err)
{
    struct rlimit address_space, file_size;

    getrlimit(RLIMIT_AS, &address_space);
    getrlimit(RLIMIT_FSIZE, &file_size);
    uint64_t most = MIN(address_space.rlim_cur / PARTS_OF_ADDRESS_SPACE, file_size.rlim_cur);
    slots->tier = SLOT_COUNT * SLOT_MOST_SIZE;
    while (slots->tier > KEPT_SIZE && total_size(slots->tier) > most)
        slots->tier /= 2;
    return shared_file_create(&slots->file, "ptortoise-slots", total_size(slots->tier), err);
}

void slots_close(struct slots *slots)
{
    shared_file_close(&slots->file);
}

static size_t capacity_of(const struct slots *slots, uint32_t slot)
{
    return SLOT_GUARD(slot_size(slots->tier, slot)) - SLOT_PACKETS;
}

static uint8_t *packets_of(const struct slots *slots, uint32_t slot)
{
    return slots->file.bytes + slot_offset(slots->tier, slot) + SLOT_PACKETS;
}

/* A thread that was killed had its trace pointer in a register, past the one that it saved. */
static size_t find_end(const uint8_t *packets, size_t from, size_t capacity)
{
    size_t at = from;

    for (uint64_t word = 1; at + END_ZEROES <= capacity; at += END_ZEROES) {
        memcpy(&word, packets + at, sizeof(word));
        if (word == 0)
            break;
    }
    /* The last packet may end in zeroes, and further ones are only padding. */
    return at == from ? at : MIN(at + END_ZEROES, capacity);
}

bool slots_collect(struct slots *slots, uint32_t slot, struct packet_stream *out)
{
    const struct thread *thread = slots_thread(slots, slot);
    uint64_t saved = thread->trace - (SLOTS_BASE + slot_offset(slots->tier, slot) + SLOT_PACKETS);
    size_t capacity = capacity_of(slots, slot), size = capacity;

    out->packets = packets_of(slots, slot);
    if (!thread->overrun)
        size = find_end(out->packets, saved <= capacity ? saved : 0, capacity);
    slots->sizes[slot] = size;
    slots->n_dirty = MAX(slots->n_dirty, slot + 1);
    bool whole = size + END_ZEROES <= capacity;
    out->size = whole ? size : slots_cut_size(slots, slot);
    return whole;
}

void slots_clear(struct slots *slots)
{
    for (uint32_t slot = 0; slot < slots->n_dirty; slot++) {
        struct thread *thread = slots_thread(slots, slot);
        size_t kept = (slot ? KEPT_SIZE / 64 : KEPT_SIZE) - SLOT_PACKETS;
        memset(packets_of(slots, slot), 0, MIN(slots->sizes[slot], kept));
        if (slots->sizes[slot] > kept)
            shared_file_discard(&slots->file, slot_offset(slots->tier, slot) + SLOT_PACKETS + kept,
                                capacity_of(slots, slot) - kept);
        thread->trace = 0;
        thread->overrun = false;
        thread->request.pending = 0;
    }
    slots->n_dirty = 0;
}

void slots_discard(struct slots *slots)
{
    shared_file_discard(&slots->file, 0, slots->file.size);
    slots->n_dirty = 0;
}

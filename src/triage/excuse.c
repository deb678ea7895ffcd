#include "triage/excuse.h"

#include "base/memory.h"

/* A multiple of this leaves a block as well aligned as it was. */
#define ROOM_STEP 16
#define ROOM_GROWTH 12

/*
 * Little room at first, so that an access further out is still seen. One that outruns its room is
 * most likely a loop: 16 bytes become 192, and then GUARD_MAX_ROOM.
 */
static uint16_t widen(uint16_t room, uint64_t needed)
{
    if (needed <= room || needed > GUARD_MAX_ROOM)
        return room;
    needed = (needed + ROOM_STEP - 1) / ROOM_STEP * ROOM_STEP;
    return (uint16_t)MIN(MAX(needed, (uint64_t)room * ROOM_GROWTH), GUARD_MAX_ROOM);
}

static uint32_t allowance_for(const struct crash *crash)
{
    bool writes = crash->access == ACCESS_WRITE;

    if (crash->kind == CRASH_HEAP_OVERFLOW)
        return writes ? GUARD_MAY_WRITE_AFTER : 0;
    if (crash->kind == CRASH_HEAP_UNDERFLOW)
        return writes ? GUARD_MAY_WRITE_BEFORE : 0;
    if (crash->kind == CRASH_USE_AFTER_FREE)
        return writes ? GUARD_MAY_WRITE_FREED : GUARD_MAY_READ_FREED;
    return crash->kind == CRASH_DOUBLE_FREE           ? GUARD_MAY_FREE_TWICE
           : crash->kind == CRASH_MEMORY_LEAK         ? GUARD_MAY_LEAK
           : crash->kind == CRASH_UNINITIALISED_VALUE ? GUARD_MAY_READ_UNSET
                                                      : 0;
}

bool excuse_crash(struct guard_excuses *excuses, const struct crash *crash)
{
    const struct guard_excuse old = guard_excuses_get(excuses, crash->block_site);
    struct guard_excuse excuse = {crash->block_site, .allowances = allowance_for(crash)};
    uint64_t start = crash->access_start ? crash->access_start : crash->address;
    uint64_t end = MAX(start + crash->access_size, crash->address + 1);

    if (!crash->has_block)
        return false;
    if (crash->kind == CRASH_HEAP_OVERFLOW)
        excuse.room_after = widen(old.room_after, end - crash->block_start - crash->block_size);
    if (crash->kind == CRASH_HEAP_UNDERFLOW)
        excuse.room_before = widen(old.room_before, crash->block_start - start);
    if (crash->access == ACCESS_READ && ((old.room_after && excuse.room_after > old.room_after) ||
                                         (old.room_before && excuse.room_before > old.room_before)))
        excuse.allowances |= GUARD_MAY_SEEK_ZERO;
    return guard_excuses_add(excuses, excuse);
}

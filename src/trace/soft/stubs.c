#include "trace/soft/stubs.h"

#include <stdatomic.h>

#include "agent/image.h"

#define TABLE_KEY_SHIFT 62

/* As emit_lookup computes it. */
static size_t table_index(uint64_t pc)
{
    return (pc + (pc >> 8 & 0xff)) % TABLE_ENTRIES;
}

/* Leaves 0 in rcx if the branch goes to `pc` and this process has that region mapped. */
static void emit_comparison(struct emitter *out, const struct code_region *region, uint64_t pc)
{
    uint32_t rest = 0;

    if (region->id == REGION_GENERATED) {
        emit_constant(out, RCX, -pc);
    } else {
        EMIT(out, 0x48, 0x8b, 0x0d); /* mov rcx, [key] */
        emit_relative(out, agent_header()->region_keys + region->id * sizeof(uint64_t));
        rest = (uint32_t)(REGION_KEY_BIAS - (pc - region->start));
    }
    emit_load(out, RAX, THREAD_NEXT_PC);
    EMIT(out, 0x48, 0x8d, 0x8c, 0x01); /* lea rcx, [rcx + rax + rest] */
    emit_u32(out, rest);
}

static void emit_arrival(struct emitter *out, const struct code_region *region, uint64_t pc,
                         enum pad table)
{
    if (region->traced && table == PAD_LOOKUP_UNTRACED) {
        emit_swap(out);
        emit_ip_packet(out, SOFT_PGE, pc + region->alias, RAX);
    } else if (region->traced && table == PAD_LOOKUP_TRACED) {
        emit_ip_packet(out, SOFT_TIP, pc + region->alias, RAX);
    } else if (!region->traced && table != PAD_LOOKUP_UNTRACED) {
        emit_ip_packet(out, SOFT_PGD, pc, RAX);
        emit_unswap(out);
    }
    emit_load(out, RAX, THREAD_SPILL0);
    emit_load(out, RCX, THREAD_SPILL1);
}

/* Up to where it would go to the translation. Returns the place of its jump to the next stub. */
static uint32_t emit_stub(struct emitter *out, const struct code_region *region, uint64_t pc,
                          enum pad table)
{
    emit_comparison(out, region, pc);
    EMIT(out, 0xe3, 0); /* jrcxz */
    uint32_t skipped_from = out->at;
    uint32_t onward = emit_jump(out, ALWAYS, agent_header()->pads[table]);
    out->cache[skipped_from - 1] = (uint8_t)(out->at - skipped_from);
    emit_arrival(out, region, pc, table);
    return onward;
}

/* At the chain's end, because what a campaign finds late is seldom run. */
static void chain(struct code_cache *cache, uint64_t pc, enum pad table, uint32_t stub,
                  uint32_t onward)
{
    size_t index = table_index(pc);
    uint32_t *end = &cache->chain_ends[table][index];
    _Atomic uint64_t *tables = (_Atomic uint64_t *)(cache->file.bytes + CACHE_TABLES);

    if (*end)
        emit_retarget(cache->file.bytes, *end, cache_address(stub));
    else
        atomic_store(&tables[table * TABLE_ENTRIES + index], cache_address(stub));
    *end = onward;
}

uint32_t stubs_add(struct code_cache *cache, const struct code_source *source, uint64_t pc,
                   enum pad table)
{
    const struct code_region *region = source->region;
    uint64_t place = place_key(region->id, pc), key = place | (uint64_t)table << TABLE_KEY_SHIFT;
    /* A return site is mostly new code, which can follow its stub without a jump. */
    bool leads = region->id != REGION_GENERATED && map_get(&cache->blocks, place) == MAP_NONE;
    uint32_t stub = cache->code.at;
    uint32_t onward = leads ? emit_stub(&cache->code, region, pc, table) : 0;
    struct translation translation = translate(cache, source, pc);

    if (!translation.code || map_get(&cache->stubs, key) != MAP_NONE)
        return translation.code;
    if (!leads) {
        stub = cache->code.at;
        onward = emit_stub(&cache->code, region, pc, table);
        emit_jump(&cache->code, ALWAYS, cache_address(translation.entry));
    }
    map_put(&cache->stubs, key, stub);
    chain(cache, pc, table, stub, onward);
    return translation.code;
}

#include "trace/soft/cache.h"

#include <stdatomic.h>

#include "agent/image.h"

/* Far more than one instruction's translation, exit stub or marks can take. */
#define BLOCK_ROOM ((MAX_BLOCK_INSTRUCTIONS + 1) * 512)

static struct code_mark *marks_of(const struct code_cache *cache)
{
    return (struct code_mark *)(cache->file.bytes + CACHE_MARKS);
}

static void fill_tables(struct code_cache *cache)
{
    uint64_t *tables = (uint64_t *)(cache->file.bytes + CACHE_TABLES);
    const struct agent_header *header = agent_header();

    for (size_t i = 0; i < TABLE_COUNT * TABLE_ENTRIES; i++)
        tables[i] = header->pads[i / TABLE_ENTRIES];
    cache->code = (struct emitter){cache->file.bytes, CACHE_CODE};
    cache->exits = (struct emitter){cache->file.bytes, CACHE_EXITS};
}

int cache_open(struct code_cache *cache, struct error *err)
{
    if (shared_file_create(&cache->file, "ptortoise-cache", CACHE_SIZE, err))
        return -1;
    fill_tables(cache);
    return 0;
}

static void forget(struct code_cache *cache)
{
    map_free(&cache->blocks);
    map_free(&cache->versions);
    map_free(&cache->waiting);
    map_free(&cache->stubs);
    array_free(&cache->links);
    memset(cache->chain_ends, 0, sizeof(cache->chain_ends));
    cache->n_marks = 0;
}

void cache_close(struct code_cache *cache)
{
    forget(cache);
    shared_file_close(&cache->file);
}

void cache_empty(struct code_cache *cache)
{
    forget(cache);
    shared_file_discard(&cache->file, 0, CACHE_SIZE);
    fill_tables(cache);
}

bool cache_has_room(const struct code_cache *cache)
{
    return cache->code.at + BLOCK_ROOM < CACHE_EXITS &&
           cache->exits.at + BLOCK_ROOM < CACHE_MARKS &&
           cache->n_marks * sizeof(struct code_mark) + BLOCK_ROOM < CACHE_SIZE - CACHE_MARKS;
}

void cache_add_block(struct code_cache *cache, uint64_t key)
{
    map_put(&cache->blocks, key, cache->code.at);
}

struct code_mark *cache_add_mark(struct code_cache *cache, struct code_mark mark)
{
    struct code_mark *next = marks_of(cache) + cache->n_marks;

    mark.offset = cache->code.at;
    /* An instruction that needed no code, such as a jump that was followed, leaves no mark. */
    if (cache->n_marks && next[-1].offset == mark.offset) {
        if (mark.flags & MARK_BOUNDARY)
            next[-1] = mark;
        return next - 1;
    }
    cache->n_marks++;
    *next = mark;
    return next;
}

void cache_jump(struct code_cache *cache, int condition, uint32_t region, uint64_t pc, enum pad pad)
{
    uint64_t key = place_key(region, pc);
    uint32_t block = map_get(&cache->blocks, key);

    if (block != MAP_NONE) {
        emit_jump(&cache->code, condition, cache_address(block));
        return;
    }
    struct code_link link = {.previous = map_get(&cache->waiting, key), .exit = cache->exits.at};
    if (link.previous == MAP_NONE)
        emit_pad_call(&cache->exits, pad, pc);
    else
        link.exit = cache->links.items[link.previous].exit;
    link.site = emit_jump(&cache->code, condition, cache_address(link.exit));
    map_put(&cache->waiting, key, (uint32_t)cache->links.count);
    array_push(&cache->links, link);
}

void cache_publish(struct code_cache *cache, const uint64_t *keys, size_t n_keys)
{
    atomic_store((_Atomic uint32_t *)(cache->file.bytes + CACHE_MARK_COUNT), cache->n_marks);
    for (size_t i = 0; i < n_keys; i++) {
        uint64_t block = cache_address(map_get(&cache->blocks, keys[i]));
        for (uint32_t at = map_get(&cache->waiting, keys[i]); at != MAP_NONE;
             at = cache->links.items[at].previous)
            emit_retarget(cache->file.bytes, cache->links.items[at].site, block);
    }
}

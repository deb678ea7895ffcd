/* The translated code that all of a target's processes share, and the index of what it holds. */
#ifndef TRACE_SOFT_CACHE_H
#define TRACE_SOFT_CACHE_H

#include "base/array.h"
#include "base/map.h"
#include "target/shared_file.h"
#include "trace/soft/emit.h"

#define TABLE_ENTRIES (CACHE_TABLE_SIZE / sizeof(uint64_t))

/* Names a place in the program. */
static inline uint64_t place_key(uint32_t region, uint64_t pc)
{
    return (uint64_t)region << 48 | (pc << 16 >> 16);
}

/* A jump that waits for its target to be translated. */
struct code_link {
    uint32_t site, exit;
    uint32_t previous; /* to the same target, or MAP_NONE */
};

/* Zeroed while closed. */
struct code_cache {
    struct shared_file file;
    struct emitter code, exits;
    uint32_t n_marks;
    struct map blocks;   /* place_key: its translation */
    struct map versions; /* a hash of generated code and its address: its translation */
    struct map waiting;  /* place_key: the last of the links that wait for it */
    ARRAY(struct code_link) links;
    struct map stubs;                                /* the places that the tables lead to */
    uint32_t chain_ends[TABLE_COUNT][TABLE_ENTRIES]; /* the last stub's jump onward, or 0 */
};

int cache_open(struct code_cache *cache, struct error *err);
void cache_close(struct code_cache *cache);
/* No process may be running from the cache. */
void cache_empty(struct code_cache *cache);

/* Whether one more block and its stub are sure to fit. */
bool cache_has_room(const struct code_cache *cache);
#define MAX_BLOCK_INSTRUCTIONS 256

/* Says that the code emitted next translates `key`. Jumps to it are linked by cache_publish. */
void cache_add_block(struct code_cache *cache, uint64_t key);
/* Describes the code emitted next. Returns the mark, which may be changed until it is published. */
struct code_mark *cache_add_mark(struct code_cache *cache, struct code_mark mark);
/* Emits a jump to the translation of `pc`, by way of the run-time system while there is none. */
void cache_jump(struct code_cache *cache, int condition, uint32_t region, uint64_t pc,
                enum pad pad);
/* Lets running threads reach the new blocks. */
void cache_publish(struct code_cache *cache, const uint64_t *keys, size_t n_keys);

#endif

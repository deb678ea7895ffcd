#include "run/trace_memo.h"

#include <string.h>
#include <xxhash.h>

#include "base/map.h"
#include "base/memory.h"

#define MEMO_SLOTS 16384
#define RING_WORDS (UINT64_C(1) << 20)
#define MOST_EDGES (RING_WORDS / 16)

struct memo_slot {
    struct trace_digest digest;
    uint64_t at;      /* `n_written` where its edges begin; their counts follow them */
    uint32_t n_edges; /* 0 if there are no counts */
};

struct trace_digest trace_digest(const struct execution *execution)
{
    struct trace_digest sum = {execution->startup->version, 0};

    for (size_t i = 0; i < execution->n_streams; i++) {
        const struct packet_stream *stream = &execution->streams[i];
        XXH128_hash_t hash = XXH3_128bits(stream->packets, stream->size);
        sum.low = hash_mix(hash_mix(sum.low) + stream->layout->version) ^ hash.low64;
        sum.high = hash_mix(sum.high) ^ hash.high64;
    }
    return sum;
}

static struct memo_slot *slot_of(const struct trace_memo *memo, struct trace_digest digest)
{
    return &memo->slots[digest.low % MEMO_SLOTS];
}

static bool holds(const struct memo_slot *slot, struct trace_digest digest)
{
    return slot->digest.low == digest.low && slot->digest.high == digest.high;
}

bool trace_memo_get(const struct trace_memo *memo, struct trace_digest digest, struct hits *hits)
{
    const struct memo_slot *slot = memo->slots ? slot_of(memo, digest) : NULL;

    if (!slot || !holds(slot, digest) || !slot->n_edges || memo->n_written - slot->at > RING_WORDS)
        return false;
    const uint32_t *edges = memo->ring + slot->at % RING_WORDS, *counts = edges + slot->n_edges;
    hits_clear(hits);
    hits->n_touched = slot->n_edges;
    memcpy(hits->touched, edges, hits->n_touched * sizeof(*edges));
    for (size_t i = 0; i < hits->n_touched; i++)
        hits->count[edges[i]] = counts[i];
    return true;
}

void trace_memo_put(struct trace_memo *memo, struct trace_digest digest, const struct hits *hits)
{
    if (!memo->slots) {
        memo->slots = mem_alloc(MEMO_SLOTS, sizeof(*memo->slots));
        memo->ring = mem_alloc(RING_WORDS, sizeof(*memo->ring));
    }
    struct memo_slot *slot = slot_of(memo, digest);
    size_t n_edges = hits->n_touched, left = RING_WORDS - memo->n_written % RING_WORDS;

    if (!holds(slot, digest) || n_edges > MOST_EDGES) {
        *slot = (struct memo_slot){.digest = digest};
        return;
    }
    memo->n_written += 2 * n_edges > left ? left : 0;
    *slot = (struct memo_slot){digest, memo->n_written, .n_edges = (uint32_t)n_edges};
    uint32_t *edges = memo->ring + slot->at % RING_WORDS;
    for (size_t i = 0; i < n_edges; i++) {
        edges[i] = hits->touched[i];
        edges[n_edges + i] = hits->count[edges[i]];
    }
    memo->n_written += 2 * n_edges;
}

void trace_memo_free(struct trace_memo *memo)
{
    free(memo->slots);
    free(memo->ring);
}

#include "decoder/paths.h"

#include <string.h>
#include <sys/mman.h>

#include "base/memory.h"

#define CACHE_LINE 64
#define HUGE_PAGE ((size_t)2 << 20)
#define MIN_SLOTS_LOG2 12
#define MAX_WORDS ((size_t)4 << 20)

/* A second probe costs a mispredicted branch, so most slots stay free. */
static size_t most_runs(const struct path_cache *paths)
{
    return (paths->mask + 1) / 4;
}

/* The target has emptied the TLB by the time of each trace, and look-ups fall all over the table.
 */
static void *allocate_huge(size_t size)
{
    size_t unit = size >= HUGE_PAGE / 4 ? HUGE_PAGE : CACHE_LINE;
    size_t rounded = (size + unit - 1) / unit * unit;
    void *block = aligned_alloc(unit, rounded);

    if (!block)
        abort(); /* out of memory, as in base/memory.h */
    if (unit == HUGE_PAGE)
        madvise(block, rounded, MADV_HUGEPAGE); /* small pages are only slower */
    return block;
}

static void allocate_slots(struct path_cache *paths, unsigned log2)
{
    size_t size = sizeof(struct cached_path) << log2;

    paths->slots = memset(allocate_huge(size), 0, size);
    paths->mask = ((size_t)1 << log2) - 1;
    paths->shift = 64 - log2;
    paths->touched = mem_resize(paths->touched, most_runs(paths) + 1, sizeof(struct cached_path *));
}

void paths_init(struct path_cache *paths)
{
    *paths = (struct path_cache){0};
    allocate_slots(paths, MIN_SLOTS_LOG2);
}

void paths_free(struct path_cache *paths)
{
    free(paths->slots);
    free(paths->words);
    free(paths->touched);
    hits_free(&paths->spilled);
}

/* `hits` has room for an id more than there are. As hits_add, but with no branch to mispredict. */
static inline void add_edges(struct hits *hits, const uint32_t *edges, size_t n_edges,
                             uint64_t times)
{
    uint32_t *count = hits->count;
    edge_id *touched = hits->touched + hits->n_touched;

    for (size_t i = 0; i < n_edges; i++) {
        edge_id edge = edges[i] >> PATH_TIMES_BITS;
        uint64_t before = count[edge], after = before + times * (edges[i] & PATH_MAX_TIMES);
        *touched = edge;
        touched += before == 0;
        count[edge] = (uint32_t)MIN(after, UINT32_MAX);
    }
    hits->n_touched = (size_t)(touched - hits->touched);
}

static void expand(struct path_cache *paths, struct hits *hits)
{
    enum {
        AHEAD = 8
    }; /* the target has run since the bodies were last read */

    hits_reserve(hits, hits->n_touched + paths->n_edges + 1);
    for (size_t i = 0; i < paths->n_touched; i++) {
        struct cached_path *path = paths->touched[i];
        const struct path_body *body = paths_body(paths, path);
        __builtin_prefetch(paths_body(paths, paths->touched[MIN(i + AHEAD, paths->n_touched - 1)]));
        add_edges(hits, path_edges(body), body->n_edges, path->count);
        path->count = 0;
    }
    paths->n_touched = 0;
}

void paths_clear(struct path_cache *paths)
{
    if (paths->count == 0)
        return;
    expand(paths, &paths->spilled);
    memset(paths->slots, 0, (paths->mask + 1) * sizeof(struct cached_path));
    paths->count = paths->n_words = 0;
}

static bool has_target(uint64_t shape)
{
    return (shape & ~PATH_ENTERS) >> PATH_ENDING_SHIFT != ENDING_BITS;
}

static struct cached_path *slot_for(const struct path_cache *paths, uint64_t start, uint64_t shape,
                                    uint64_t target)
{
    return paths_slot(paths, start, shape, has_target(shape) ? target : 0, has_target(shape));
}

struct cached_path *paths_find(const struct path_cache *paths, uint64_t start, uint64_t shape,
                               uint64_t target)
{
    struct cached_path *path = slot_for(paths, start, shape, target);

    return path->shape ? path : NULL;
}

static void grow(struct path_cache *paths)
{
    struct cached_path *old = paths->slots;
    size_t n_old = paths->mask + 1;

    expand(paths, &paths->spilled);
    allocate_slots(paths, 64 - paths->shift + 1);
    for (size_t i = 0; i < n_old; i++)
        if (old[i].shape)
            *slot_for(paths, old[i].start, old[i].shape, old[i].target) = old[i];
    free(old);
}

static void make_room(struct path_cache *paths, size_t n_words)
{
    bool full = paths->count == most_runs(paths);

    if (paths->n_words + n_words > MAX_WORDS || paths->count == PATHS_MAX)
        paths_clear(paths);
    else if (full)
        grow(paths);
    if (paths->n_words + n_words > paths->words_capacity) {
        paths->words_capacity = MIN(2 * (paths->n_words + n_words), MAX_WORDS);
        uint64_t *words = allocate_huge(paths->words_capacity * sizeof(*words));
        if (paths->words)
            memcpy(words, paths->words, paths->n_words * sizeof(*words));
        free(paths->words);
        paths->words = words;
    }
}

struct cached_path *paths_add(struct path_cache *paths, uint64_t start, uint64_t shape,
                              uint64_t target, const struct path_body *body,
                              const uint64_t *return_ips, const uint32_t *edges)
{
    size_t n_words = sizeof(*body) / sizeof(uint64_t) + body->n_calls + (body->n_edges + 1) / 2;
    uint64_t marked_bits = shape & ((UINT64_C(1) << PATH_ENDING_SHIFT) - 1);
    bool plain = body->stop == STOP_DONE && marked_bits >> body->n_bits_used == 1 &&
                 body->most_calls == 0 && !body->arrives;

    make_room(paths, n_words);
    struct path_body *copy = (struct path_body *)&paths->words[paths->n_words];
    *copy = *body;
    memcpy(copy->return_ips, return_ips, body->n_calls * sizeof(*return_ips));
    memcpy(copy->return_ips + body->n_calls, edges, body->n_edges * sizeof(*edges));
    for (size_t i = 0; i < body->n_edges; i++)
        paths->n_edges = MAX(paths->n_edges, (edges[i] >> PATH_TIMES_BITS) + 1);

    struct cached_path *path = slot_for(paths, start, shape, target);
    *path = (struct cached_path){start, shape, has_target(shape) ? target : body->end_ip, 0,
                                 (uint32_t)paths->n_words | (plain ? 0 : PATH_INTRICATE)};
    paths->n_words += n_words;
    paths->count++;
    return path;
}

void paths_drop_pending(struct path_cache *paths, struct cached_path *last)
{
    const struct path_body *body = paths_body(paths, last);

    if (!body->pending)
        return;
    /* If that was its first time, it is the last of the touched. */
    paths->n_touched -= --last->count == 0;
    hits_reserve(&paths->spilled, paths->n_edges + 1);
    add_edges(&paths->spilled, path_edges(body), body->n_edges - 1U, 1);
}

void paths_commit(struct path_cache *paths, struct hits *hits)
{
    expand(paths, hits);
    for (size_t i = 0; i < paths->spilled.n_touched; i++)
        hits_add(hits, paths->spilled.touched[i], paths->spilled.count[paths->spilled.touched[i]]);
    hits_clear(&paths->spilled);
}

void paths_discard(struct path_cache *paths)
{
    while (paths->n_touched > 0)
        paths->touched[--paths->n_touched]->count = 0;
    hits_clear(&paths->spilled);
}

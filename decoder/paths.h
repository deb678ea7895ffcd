/*
 * The fast engine's cache. A path is the flow from an address, over some TNT bits, to the packet
 * that follows them. A trace only counts its paths; they become edge counts once, at its end.
 */
#ifndef DECODER_PATHS_H
#define DECODER_PATHS_H

#include "decoder/hits.h"

/* What follows a path's bits. */
enum path_ending {
    ENDING_BITS,    /* nothing that tells of the flow: it stops at the last bit's destination */
    ENDING_TRACE,   /* the same, but the TIP of a branch among the bits may have been cut off */
    ENDING_TIP,     /* an indirect branch goes to the target */
    ENDING_FAR_TIP, /* the same, and it must be a far one */
    ENDING_PGD,     /* a branch to the target stops the tracing */
    ENDING_PGD_NO_IP,
    ENDING_FUP, /* flow gets to the target with no further packet */
};

/* A full cache starts again. With the limit on their bodies, so many paths take under 70 MiB. */
#define PATHS_MAX ((size_t)1 << 18)

#define PATH_ENDING_SHIFT 60
/* In a shape: flow comes to the start from code that does not count. */
#define PATH_ENTERS (UINT64_C(1) << 63)

/* The bits under a marker, with the ending above. It is never 0. */
static inline uint64_t path_shape(uint64_t bits, unsigned n_bits, enum path_ending ending)
{
    return bits | UINT64_C(1) << n_bits | (uint64_t)ending << PATH_ENDING_SHIFT;
}

/* Where a path stopped. */
enum path_stop {
    STOP_DONE,   /* at its ending; bits are left only if the CPU deferred the TIP */
    STOP_PAUSE,  /* at a block, because it `arrives` there or is too long */
    STOP_RETURN, /* at a compressed return to a call before the path */
};

/* A path's edge is an id above the number of times that the path takes it. */
#define PATH_TIMES_BITS 8
#define PATH_MAX_TIMES ((1U << PATH_TIMES_BITS) - 1)
#define PATH_MAX_EDGE_ID (UINT32_MAX >> PATH_TIMES_BITS)

/* What a path does. Its edges follow it in memory, after the return addresses. */
struct path_body {
    uint64_t end_ip;
    uint16_t n_edges;
    uint8_t n_bits_used;
    uint8_t stop;       /* enum path_stop */
    uint8_t n_calls;    /* that have not returned */
    uint8_t most_calls; /* that were open at one time */
    bool pending;       /* the last edge, taken once, ends at `end_ip` and may yet be dropped */
    bool arrives;       /* its last branch leads into counted code from other code */
    uint64_t return_ips[];
};

static inline const uint32_t *path_edges(const struct path_body *body)
{
    return (const uint32_t *)(body->return_ips + body->n_calls);
}

/* All that the common case reads, in half a cache line. */
struct cached_path {
    uint64_t start, shape; /* a shape of 0 marks a free slot */
    uint64_t target;       /* with ENDING_BITS, where it is no part of the key, `end_ip` */
    uint32_t count;        /* in this trace */
    uint32_t body;         /* an index in `words`; PATH_INTRICATE may be added */
};

/* The body must be read: the path stops early, arrives, leaves bits over or notes calls. */
#define PATH_INTRICATE (UINT32_C(1) << 31)

struct path_cache {
    struct cached_path *slots; /* open addressing */
    size_t mask, count;
    unsigned shift;
    uint64_t *words; /* the bodies */
    size_t n_words, words_capacity;
    struct cached_path **touched; /* the paths whose count is not 0, and room for one more */
    size_t n_touched;
    struct hits spilled; /* this trace's edges that no path counts any longer */
    size_t n_edges;      /* above every id in the bodies */
};

void paths_init(struct path_cache *paths);
void paths_free(struct path_cache *paths);
/* Forgets all paths. This trace's counts are kept. */
void paths_clear(struct path_cache *paths);

/* Where the search for a key starts. With ENDING_BITS, `target` is 0. */
static inline size_t paths_home(const struct path_cache *paths, uint64_t start, uint64_t shape,
                                uint64_t target)
{
    return (start * 0x9e3779b97f4a7c15 + shape * 0xbf58476d1ce4e5b9 +
            target * 0x94d049bb133111eb) >>
           paths->shift;
}

/* The path with this key, or the free slot where it belongs. */
static inline struct cached_path *paths_slot(const struct path_cache *paths, uint64_t start,
                                             uint64_t shape, uint64_t target, bool has_target)
{
    for (size_t i = paths_home(paths, start, shape, target);; i = (i + 1) & paths->mask) {
        struct cached_path *path = &paths->slots[i];
        uint64_t difference = (path->start ^ start) | (path->shape ^ shape) |
                              (has_target ? path->target ^ target : 0);
        if (__builtin_expect(difference == 0, 1) || path->shape == 0)
            return path;
    }
}

/* NULL if the path is new. */
struct cached_path *paths_find(const struct path_cache *paths, uint64_t start, uint64_t shape,
                               uint64_t target);

/* Adds a new path. Making room may move or forget the others. */
struct cached_path *paths_add(struct path_cache *paths, uint64_t start, uint64_t shape,
                              uint64_t target, const struct path_body *body,
                              const uint64_t *return_ips, const uint32_t *edges);

static inline const struct path_body *paths_body(const struct path_cache *paths,
                                                 const struct cached_path *path)
{
    return (const struct path_body *)&paths->words[path->body & ~PATH_INTRICATE];
}

/* Without a branch, which would be mispredicted at each path's first time. */
static inline void path_count(struct cached_path *path, struct cached_path **touched,
                              size_t *n_touched)
{
    touched[*n_touched] = path;
    *n_touched += path->count++ == 0;
}

/* Takes back the pending edge, if any, of the path that was counted last. */
void paths_drop_pending(struct path_cache *paths, struct cached_path *last);

/* Ends a trace, adding its counts to `hits`. */
void paths_commit(struct path_cache *paths, struct hits *hits);
/* Ends a trace, and forgets its counts. */
void paths_discard(struct path_cache *paths);

#endif

#include "decoder/flow.h"

/* Longer paths mean fewer look-ups, but more to learn. Eight short TNTs fit, as does a long one. */
#define ENOUGH_BITS 48
/* A path stops at a compressed return, and the bits after it only make copies of the path. */
#define ENOUGH_BITS_WITH_RETURNS 6

/* So many paths in a row that use no bit are probably an endless loop, which libipt will report. */
#define MAX_IDLE_RUNS 64
/* The loops that count without this check add less than as much again. */
#define MAX_COUNT (UINT32_C(1) << 31)

void flow_init(struct flow *flow, struct walk_cache *cache)
{
    *flow = (struct flow){
        .cache = cache,
        .enough_bits = cache->tracks_calls ? ENOUGH_BITS_WITH_RETURNS : ENOUGH_BITS,
    };
}

static void push_calls(struct return_stack *stack, const struct path_body *body)
{
    /* Calls that have returned within the path pushed the oldest addresses out too. */
    unsigned room = RETURN_STACK_SIZE - body->most_calls;

    stack->depth = MIN(stack->depth, room) + body->n_calls;
    for (size_t i = 0; i < body->n_calls; i++)
        stack->ips[stack->top++ % RETURN_STACK_SIZE] = body->return_ips[i];
}

/* Counts one path with the oldest `n_bits` bits, and moves to its end. */
static inline const struct path_body *take_path(struct flow *flow, unsigned n_bits,
                                                enum path_ending ending, uint64_t target)
{
    struct run_key key = {flow->ip, n_bits ? flow->bits : 0, target, n_bits, ending, flow->enters};
    struct path_cache *paths = &flow->cache->paths;
    struct cached_path *path = paths_find(paths, key.start, run_key_shape(&key), target);

    if (!path)
        path = walk_path(flow->cache, &key);
    if (!path || path->count >= MAX_COUNT)
        return NULL;
    const struct path_body *body = paths_body(paths, path);

    path_count(path, paths->touched, &paths->n_touched);
    push_calls(&flow->returns, body);
    flow->last = path;
    flow->ip = body->end_ip;
    flow->bits >>= body->n_bits_used;
    flow->n_bits -= body->n_bits_used;
    flow->enters = body->arrives && !interrupted_resume(&flow->interrupted, flow->ip);
    return body;
}

/* It is the path that a TIP to the same address would give. */
static bool take_compressed_return(struct flow *flow)
{
    struct return_stack *stack = &flow->returns;

    if (stack->depth == 0)
        return false;
    stack->depth--;
    return take_path(flow, 0, ENDING_TIP, stack->ips[--stack->top % RETURN_STACK_SIZE]) != NULL;
}

/* An empty path would hide the pending edge of the one before it. */
static bool is_there(const struct flow *flow, enum path_ending ending, uint64_t target)
{
    return flow->n_bits == 0 && !flow->enters &&
           (ending == ENDING_BITS || ending == ENDING_TRACE ||
            (ending == ENDING_FUP && flow->ip == target));
}

bool flow_follow(struct flow *flow, enum path_ending ending, uint64_t target)
{
    for (unsigned idle = 0; idle < MAX_IDLE_RUNS;) {
        if (is_there(flow, ending, target))
            return true;
        const struct path_body *body = take_path(flow, flow->n_bits, ending, target);
        if (!body)
            return false;
        /* libipt holds one TNT packet, so a TIP can be deferred past no more than that. */
        if (body->stop == STOP_DONE)
            return flow->n_bits <= flow->n_last_bits;
        idle = body->n_bits_used > 0 ? 0 : idle + 1;
        if (body->stop == STOP_RETURN && !take_compressed_return(flow))
            return false;
    }
    return false;
}

bool flow_add_bits(struct flow *flow, uint64_t bits, unsigned n_bits)
{
    bool full = flow->n_bits > 0 && flow->n_bits + n_bits > flow->enough_bits;

    if (full && !flow_follow(flow, ENDING_BITS, 0))
        return false;
    flow->bits |= bits << flow->n_bits;
    flow->n_bits += n_bits;
    flow->n_last_bits = n_bits;
    return true;
}

void flow_drop_pending(struct flow *flow)
{
    if (flow->last)
        paths_drop_pending(&flow->cache->paths, flow->last);
    flow->last = NULL;
    flow->enters = false;
}

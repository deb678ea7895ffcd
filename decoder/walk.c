#include "decoder/walk.h"

/* A longer path is split. No edge can then be taken more often than a path can say. */
#define MAX_STEPS (PATH_MAX_TIMES - 1)

enum walk_result {
    GOES_ON,
    STOPPED,
    FAILED
};

struct walk {
    struct walk_cache *cache;
    const struct run_key *key;
    struct path_body *body; /* `end_ip` is where the walk stands */
    block_id block;         /* the one there, or MAP_NONE until it is needed */
    edge_id pending;        /* the edge that led there */
    bool id_too_large;
    uint64_t return_ips[RETURN_STACK_SIZE];
    uint32_t edges[MAX_STEPS + 1];
};

static unsigned bits_left(const struct walk *walk)
{
    return walk->key->n_bits - walk->body->n_bits_used;
}

static bool next_bit(const struct walk *walk)
{
    return walk->key->bits >> walk->body->n_bits_used & 1;
}

static void append_pending(struct walk *walk)
{
    walk->id_too_large |= walk->pending > PATH_MAX_EDGE_ID;
    walk->edges[walk->body->n_edges++] = walk->pending << PATH_TIMES_BITS | 1;
    walk->pending = EDGE_NONE;
}

/* An instruction has been reached, so the edge to it counts. A loop's edges are listed once. */
static void settle(struct walk *walk)
{
    if (walk->pending == EDGE_NONE)
        return;
    for (size_t i = walk->body->n_edges; i-- > 0;) {
        if (walk->edges[i] >> PATH_TIMES_BITS == walk->pending) {
            walk->edges[i]++;
            walk->pending = EDGE_NONE;
            return;
        }
    }
    append_pending(walk);
}

static enum walk_result stop(struct walk *walk, enum path_stop reason)
{
    walk->body->stop = reason;
    return STOPPED;
}

static enum walk_result done_if(struct walk *walk, bool condition)
{
    return condition ? stop(walk, STOP_DONE) : FAILED;
}

/* What every branch that is followed to `ip` does, but for its edge. */
static enum walk_result leave(struct walk *walk, const struct block *block, uint64_t ip)
{
    struct path_body *body = walk->body;

    if (block->calls && walk->cache->tracks_calls) {
        walk->return_ips[body->n_calls++] = block->exits[0].ip;
        body->most_calls = MAX(body->most_calls, body->n_calls);
    }
    body->end_ip = ip;
    /* Whether this is an entry or a resumption differs from one time to the next. */
    body->arrives = !block->counted && space_is_entry(walk->cache->blocks.space, ip);
    return body->arrives ? stop(walk, STOP_PAUSE) : GOES_ON;
}

static enum walk_result take_exit(struct walk *walk, bool taken)
{
    struct blocks *blocks = &walk->cache->blocks;
    struct block *block = &blocks->all.items[walk->block];
    struct block_exit way = block->exits[taken];

    if (way.block == MAP_NONE) {
        way.edge = space_edge(blocks->space, block->last_ip, way.ip);
        way.block = blocks_at(blocks, way.ip);
        block = &blocks->all.items[walk->block];
        block->exits[taken] = way;
    }
    walk->pending = way.edge;
    walk->block = way.block;
    return leave(walk, block, way.ip);
}

static enum walk_result jump(struct walk *walk, const struct block *block, uint64_t ip)
{
    walk->pending = space_edge(walk->cache->blocks.space, block->last_ip, ip);
    walk->block = MAP_NONE;
    return leave(walk, block, ip);
}

static enum walk_result take_compressed_return(struct walk *walk, const struct block *block)
{
    struct path_body *body = walk->body;

    if (!next_bit(walk))
        return FAILED;
    if (!walk->cache->tracks_calls) {
        walk->cache->wants_calls = true;
        return FAILED;
    }
    body->n_bits_used++;
    if (body->n_calls > 0)
        return jump(walk, block, walk->return_ips[--body->n_calls]);
    body->end_ip = block->last_ip;
    return stop(walk, STOP_RETURN);
}

/* A branch that only a TIP can resolve. */
static enum walk_result take_tip(struct walk *walk, const struct block *block)
{
    enum path_ending ending = walk->key->ending;

    if (ending == ENDING_TRACE)
        return stop(walk, STOP_DONE);
    if (ending == ENDING_FAR_TIP && (block->branch != BRANCH_FAR || bits_left(walk) > 0))
        return FAILED;
    if (ending != ENDING_TIP && ending != ENDING_FAR_TIP)
        return FAILED;
    jump(walk, block, walk->key->target);
    return stop(walk, STOP_DONE);
}

/* With the bits used up and a TIP.PGD next: the rules of libipt and of the reference engine. */
static enum walk_result seek_exit(struct walk *walk, const struct block *block)
{
    const struct machine *machine = walk->cache->machine;
    uint64_t target = block->exits[1].ip;
    bool direct = block->branch == BRANCH_DIRECT;

    if (walk->key->ending == ENDING_PGD)
        return direct && target != walk->key->target ? take_exit(walk, true)
                                                     : stop(walk, STOP_DONE);
    if (block->privileged)
        return FAILED;
    if (direct)
        return machine_filters_out(machine, target) ? stop(walk, STOP_DONE) : take_exit(walk, true);
    if (block->branch == BRANCH_CONDITIONAL)
        return done_if(walk, machine_may_exit(machine, target, block->exits[0].ip));
    return done_if(walk, block->branch == BRANCH_FAR);
}

static enum walk_result take_branch(struct walk *walk, const struct block *block)
{
    enum path_ending ending = walk->key->ending;
    bool has_bits = bits_left(walk) > 0;

    if (block->branch == BRANCH_NONE || (ending == ENDING_FAR_TIP && block->privileged))
        return FAILED;
    if (!has_bits && (ending == ENDING_PGD || ending == ENDING_PGD_NO_IP))
        return seek_exit(walk, block);
    if (block->branch == BRANCH_DIRECT)
        return take_exit(walk, true);
    if (block->branch == BRANCH_RETURN && has_bits)
        return take_compressed_return(walk, block);
    if (block->branch != BRANCH_CONDITIONAL)
        return take_tip(walk, block);
    if (!has_bits)
        return FAILED;
    bool taken = next_bit(walk);
    walk->body->n_bits_used++;
    return take_exit(walk, taken);
}

static enum walk_result step(struct walk *walk, bool may_go_on)
{
    struct blocks *blocks = &walk->cache->blocks;
    const struct run_key *key = walk->key;
    uint64_t ip = walk->body->end_ip;
    bool seeks_fup = bits_left(walk) == 0 && key->ending == ENDING_FUP;

    if (bits_left(walk) == 0 && (key->ending == ENDING_BITS || key->ending == ENDING_TRACE))
        return stop(walk, STOP_DONE);
    if (seeks_fup && ip == key->target)
        return stop(walk, STOP_DONE);
    if (!may_go_on)
        return stop(walk, STOP_PAUSE);
    if (walk->block == MAP_NONE)
        walk->block = blocks_at(blocks, ip);
    const struct block *block = &blocks->all.items[walk->block];

    settle(walk);
    if (seeks_fup && key->target - ip <= block->last_ip - ip &&
        blocks_pass(blocks, ip, key->target)) {
        walk->body->end_ip = key->target;
        return stop(walk, STOP_DONE);
    }
    return take_branch(walk, block);
}

struct cached_path *walk_path(struct walk_cache *cache, const struct run_key *key)
{
    struct path_body body = {.end_ip = key->start};
    enum walk_result outcome = GOES_ON;
    struct walk walk; /* the arrays need no clearing, which would cost more than most walks */

    walk.cache = cache;
    walk.key = key;
    walk.body = &body;
    walk.block = MAP_NONE;
    walk.pending = key->enters ? space_entry(cache->blocks.space, key->start) : EDGE_NONE;
    walk.id_too_large = false;
    if (cache->blocks.all.count > BLOCKS_MAX)
        blocks_clear(&cache->blocks);
    for (unsigned i = 0; outcome == GOES_ON; i++)
        outcome = step(&walk, i < MAX_STEPS && body.n_calls < RETURN_STACK_SIZE);
    body.pending = walk.pending != EDGE_NONE;
    if (body.pending)
        append_pending(&walk);
    if (outcome == FAILED || walk.id_too_large)
        return NULL;
    return paths_add(&cache->paths, key->start, run_key_shape(key), key->target, &body,
                     walk.return_ips, walk.edges);
}

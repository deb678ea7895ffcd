/* Where the fast engine stands in the code, and how it moves on from there by paths. */
#ifndef DECODER_FLOW_H
#define DECODER_FLOW_H

#include "decoder/interrupted.h"
#include "decoder/walk.h"

/* libipt's: it keeps the newest addresses, across PSB and overflow too. */
struct return_stack {
    uint64_t ips[RETURN_STACK_SIZE];
    unsigned top, depth;
};

struct flow {
    struct walk_cache *cache;
    bool enabled;
    bool enters; /* the next path starts with an arrival from code that does not count */
    uint64_t ip;
    uint64_t bits; /* read and not yet followed; the oldest is lowest */
    unsigned n_bits;
    unsigned n_last_bits; /* in the newest TNT packet */
    unsigned enough_bits; /* old bits are followed first if new ones would make more than this */
    struct cached_path *last; /* the path that led here, if its pending edge can still be dropped */
    struct interrupted interrupted;
    struct return_stack returns;
};

void flow_init(struct flow *flow, struct walk_cache *cache);

/* These two return false if the packets and the code are libipt's business. */

/* Follows the bits, and goes on to `ending`. `target` is 0 for an ending without one. */
bool flow_follow(struct flow *flow, enum path_ending ending, uint64_t target);
bool flow_add_bits(struct flow *flow, uint64_t bits, unsigned n_bits);

/* The last branch's destination will not be seen. No bits may be left to follow. */
void flow_drop_pending(struct flow *flow);

#endif

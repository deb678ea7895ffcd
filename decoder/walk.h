/* Works out a new path by walking the code, branch by branch, as libipt would. */
#ifndef DECODER_WALK_H
#define DECODER_WALK_H

#include "decoder/blocks.h"
#include "decoder/machine.h"
#include "decoder/paths.h"

/* The depth of the CPU's return stack, and of libipt's. */
#define RETURN_STACK_SIZE 64

/* What the fast engine keeps from one trace to the next. */
struct walk_cache {
    const struct machine *machine;
    struct blocks blocks;
    struct path_cache paths;
    bool plain;
    /* Whether paths note their calls. Most traces compress no return, and are faster without. */
    bool tracks_calls;
    bool wants_calls; /* a walk has failed for the lack of them */
};

struct run_key {
    uint64_t start, bits, target;
    unsigned n_bits;
    enum path_ending ending;
    bool enters;
};

static inline uint64_t run_key_shape(const struct run_key *key)
{
    return path_shape(key->bits, key->n_bits, key->ending) | (key->enters ? PATH_ENTERS : 0);
}

/* Adds the path to the cache. Returns NULL if the packets and the code are libipt's business. */
struct cached_path *walk_path(struct walk_cache *cache, const struct run_key *key);

#endif

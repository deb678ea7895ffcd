/* The fast engine. It gives the reference engine's answer, or none. */
#ifndef DECODER_FAST_H
#define DECODER_FAST_H

#include "decoder/foothold.h"
#include "decoder/interrupted.h"
#include "decoder/machine.h"
#include "decoder/space.h"

struct walk_cache;

/* The machine and the space must outlive it. `plain` is as in struct decoder_config. */
struct walk_cache *cache_create(const struct machine *machine, struct space *space, bool plain);
void cache_free(struct walk_cache *cache);
/* Call it when the code in the space has changed. */
void cache_clear(struct walk_cache *cache);

/* Whether paths note their calls, as compressed returns need. It forgets all paths. */
void cache_track_calls(struct walk_cache *cache, bool wanted);

/* The inner loops take a byte or more for each count, so no 32-bit count can wrap. */
#define FAST_MAX_SIZE ((size_t)1 << 31)

/* The caller sets the first four, and zeroes the rest. */
struct fast_leg {
    size_t start; /* a PSB */
    /* The trace is taken to end with the first TNT or TIP that reaches this far; or SIZE_MAX. */
    size_t stop;
    bool stops_at_address; /* rather with the first TIP or TIP.PGE that leaves no bits over */
    foothold_list
        *footholds; /* unless NULL, it gets all those near `stop`, and some earlier ones */

    size_t end; /* where it stopped, or about where it gave up */
    uint32_t overflows;
    bool cut;                      /* the trace ends inside a packet */
    bool wants_calls, at_overflow; /* reasons for giving up */
    struct interrupted interrupted;
};

/* Adds a leg's edges to `hits`. Returns false, with `hits` unchanged, if it needs libipt. */
bool fast_run(struct walk_cache *cache, const uint8_t *packets, size_t size, struct fast_leg *leg,
              struct hits *hits);

#endif

/* The fast engine. It gives the reference engine's answer, or none. */
#ifndef DECODER_FAST_H
#define DECODER_FAST_H

#include "decoder/machine.h"
#include "decoder/space.h"

struct walk_cache;

/* The machine and the space must outlive it. `plain` is as in struct decoder_config. */
struct walk_cache *cache_create(const struct machine *machine, struct space *space, bool plain);
void cache_free(struct walk_cache *cache);
/* Call it when the code in the space has changed. */
void cache_clear(struct walk_cache *cache);

/* As reference_run. Returns false, with `hits` and the verdict unchanged, to leave it to that. */
bool fast_run(struct walk_cache *cache, const uint8_t *packets, size_t size, struct hits *hits,
              struct verdict *verdict);

#endif

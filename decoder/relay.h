/* The two engines in turns: libipt reads only the places where the fast engine gives up. */
#ifndef DECODER_RELAY_H
#define DECODER_RELAY_H

#include "decoder/walk.h"

/*
 * As reference_run. libipt reads about `libipt_limit` bytes at most; what else would need it goes
 * into `verdict->unread`. Returns whether the fast engine needed help.
 */
bool relay_run(struct walk_cache *cache, const uint8_t *packets, size_t size, size_t libipt_limit,
               struct hits *hits, struct verdict *verdict);

#endif

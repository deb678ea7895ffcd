/* The fast engine's inner loops, for the packets that make up nearly all of a trace. */
#ifndef DECODER_INNER_LOOP_H
#define DECODER_INNER_LOOP_H

#include "decoder/flow.h"
#include "decoder/packets.h"

/*
 * Starts with tracing enabled, and stops before the first packet that is not for it, or a little
 * before the end. Returns false if the packets and the code are libipt's business; the reader
 * then shows only how far it got.
 */
typedef bool inner_loop(struct flow *flow, struct packet_reader *reader);

struct inner_loops {
    inner_loop *hardware; /* for a CPU's packets */
    inner_loop *software; /* for one bit in each TNT, and every IP in six bytes */
};

/* The fastest loops for this CPU, or the `plain` ones that every x86-64 CPU paths. */
struct inner_loops inner_loops_choose(bool plain);

#endif

/* The reference engine: libipt's instruction decoder, whose answer defines the right one. */
#ifndef DECODER_REFERENCE_H
#define DECODER_REFERENCE_H

#include "decoder/interrupted.h"
#include "decoder/machine.h"
#include "decoder/space.h"

/* Decodes from the PSB at `verdict->skipped`, adding to `hits` and to the verdict. */
void reference_run(const struct machine *machine, struct space *space, const uint8_t *packets,
                   size_t size, struct hits *hits, struct verdict *verdict);

struct reference_leg {
    struct verdict verdict;
    bool lacks_call; /* the error was a compressed return to a call before the start */
    struct interrupted interrupted;
};

/* The same from offset 0, but only up to the first error. `is_last` if the trace ends here too. */
struct reference_leg reference_run_leg(const struct machine *machine, struct space *space,
                                       const uint8_t *packets, size_t size, bool is_last,
                                       struct hits *hits);

/* The newest branches since the last gap. Number i is at i % `capacity`. */
struct branch_ring {
    struct transfer *items;
    size_t capacity, count;
};

/* As reference_run, but it lists branches as decoder_last_branches describes them, and counts
 * nothing. */
void reference_list(const struct machine *machine, struct space *space, const uint8_t *packets,
                    size_t size, struct branch_ring *ring, struct verdict *verdict);

#endif

/* The layout of the status screen. */
#ifndef CLI_STATUS_FRAME_H
#define CLI_STATUS_FRAME_H

#include <stdio.h>

#include "store/stats.h"

#define FRAME_MESSAGES 3

struct frame {
    const struct stats *stats;
    unsigned n_workers;
    const char *messages[FRAME_MESSAGES]; /* printable, oldest first; any may be NULL */
    unsigned columns, rows;
    size_t bugs;
    bool colour, unicode;
};

/* Writes what redraws the whole screen. No line is wider than it, and there are no more than fit.
 */
void status_frame_draw(const struct frame *frame, FILE *out);

/* Short texts by value, so that several can be arguments of one printf. */
struct brief {
    char text[32];
};

/* How near the campaign is to its --target. */
struct brief brief_nearness(const struct stats *stats);
struct brief brief_count(uint64_t count);
struct brief brief_duration(uint64_t seconds);

#endif

/* The functions of a module that look like the way into a parser, and so are worth calling. */
#ifndef CFG_PARSERS_H
#define CFG_PARSERS_H

#include "cfg/survey.h"

struct parser_guess {
    uint32_t function; /* in the outline */
    double share;      /* of the module's weights that it and its callees hold, from 0 to 1 */
    double score;
};

/* Gives at most `most`, the likeliest first, and returns how many. */
size_t parsers_guess(const struct outline *outline, const struct survey *survey,
                     struct parser_guess *out, size_t most);

#endif

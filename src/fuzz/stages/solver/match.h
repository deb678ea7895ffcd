/*
 * Input-to-state correspondence (Aschermann et al., "Redqueen", NDSS 2019): finds where in the
 * input an operand came from, and writes patches that put another value there.
 */
#ifndef FUZZ_STAGES_SOLVER_MATCH_H
#define FUZZ_STAGES_SOLVER_MATCH_H

#include "fuzz/stages/solver/patch.h"
#include "fuzz/stages/solver/view.h"

struct matcher {
    const struct input_view *view;
    struct patches *patches;
    struct patch model;    /* brings the site, the flags, and a rank to add to */
    uint32_t *last_source; /* of equally good places, the one nearest to this is the best */
    unsigned max_rivals;   /* places that are tried for one operand */
    bool doubts;           /* look further after a match of one byte, which may be chance */
    bool guesses;          /* also try places for which nothing speaks */
};

/* An integer operand, as the two twins gave it, and the values that it should have. */
struct number_goal {
    uint64_t have[2];
    unsigned width;
    const uint64_t *wanted;
    size_t n_wanted;
};

/* A number in the input. */
struct number_source {
    uint32_t at;
    uint8_t size;
    uint8_t radix; /* 0 for a binary one */
    bool big_endian;
    uint64_t value;
    uint64_t zero; /* the value that would make the operand 0 */
};

#define MAX_NUMBER_SOURCES 8

/* The places that may hold the operand. The second adds to `count` that are there already. */
size_t match_list_fields(const struct input_view *view, const struct number_goal *goal,
                         struct number_source *out);
size_t match_list_numerals(const struct input_view *view, const struct number_goal *goal,
                           struct number_source *out, size_t count);

/* These return whether they found a source for the operand. */

/* Binary fields: widened, in either byte order, shifted, masked or changed by a constant. */
bool match_fields(const struct matcher *matcher, const struct number_goal *goal);
/* Decimal, hexadecimal and octal text. */
bool match_numerals(const struct matcher *matcher, const struct number_goal *goal);
/* For an operand without a source: it may be a length, or a number that the input lacks. */
void match_blindly(const struct matcher *matcher, const struct number_goal *goal, size_t used);

struct bytes_goal {
    struct bytes have[2], wanted;
    bool is_string; /* the sizes leave out a NUL, and the lengths may differ */
};

bool match_bytes(const struct matcher *matcher, const struct bytes_goal *goal);
/* The same for text whose characters have another width or case in the operands than in the input.
 */
bool match_keyword(const struct matcher *matcher, const struct bytes_goal *goal);
/* Looks for each byte on its own, for an operand that was put together from several places. */
bool match_scattered(const struct matcher *matcher, const struct bytes_goal *goal);

/* Adds a patch that replaces `removed` bytes. `rank` 0 is for the best of its rivals. */
void match_propose(const struct matcher *matcher, enum patch_kind kind, size_t at, size_t removed,
                   struct bytes data, enum patch_rank class, unsigned rank);

#endif

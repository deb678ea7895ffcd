/* What a campaign keeps for comparison solving, and one attempt on one queue entry. */
#ifndef FUZZ_STAGES_SOLVER_SOLVER_H
#define FUZZ_STAGES_SOLVER_SOLVER_H

#include "fuzz/stages/solver/frontier.h"
#include "fuzz/stages/solver/reshape.h"
#include "fuzz/stages/solver/tries.h"

/* An entry to solve. */
struct lead {
    entry_id entry;
    uint32_t near; /* the offset of the patch that made it, if one did */
};

struct solver {
    size_t n_modules_read;    /* of those reached, for the dictionary */
    size_t token_room;        /* for each origin in each module */
    ARRAY(struct lead) finds; /* its own, which are solved next */
    struct account account;
};

/* How hard an attempt tries, and on what form of the entry. */
struct effort {
    const char *name; /* in the journal */
    uint32_t rounds;  /* that the entry must have had */
    enum reshaping reshaping;
    uint32_t padding; /* bytes added, for a program that looks past the input's end */
    bool keeps_words; /* as in struct colouring */
    bool thorough;    /* every site, more hits of each, and weaker matches */
};

struct assignment {
    const struct effort *effort;
    enum choice choice;
    struct bytes input; /* both are copied before anything runs */
    struct input_layout layout;
    uint32_t near;
    struct origin origin;
};

/* Adds the entries that are worth following to `finds`. */
int solver_attempt(struct round *round, const struct assignment *assignment, struct error *err);

/* Adds the constants and strings of newly reached modules to the campaign's dictionary. */
void solver_read_tokens(struct round *round);

#endif

/* The dictionary that the target's own modules give. */
#include "cfg/tokens.h"

#include "fuzz/stages/solver/solver.h"

/* The mutator picks evenly, so more would only thin out the good ones. */
#define ROOM_FOR_EACH_ORIGIN 256
#define LEAST_ROOM 8

/* A random sample, if there are too many: the order of the tokens says nothing of their worth. */
static void take_sample(struct round *round, const struct cfg_token *tokens, size_t count)
{
    size_t room = round->solver->token_room;

    for (size_t i = 0; i < count; i++) {
        if (rng_below(round->rng, count - i) < room) {
            dictionary_add(round->dictionary, tokens[i].data, tokens[i].size);
            room--;
        }
    }
}

static void read_module(struct round *round, module_id module)
{
    struct edge_table *table = runner_edges(round->evaluator->runner->inner);
    size_t count = 0;

    if (image_descriptor(edge_table_image(table, module)) < 0)
        return;
    struct cfg_token *tokens = cfg_tokens(
        edge_table_cfg(table, module), frontier_compares(round->probing.frontier, module), &count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && tokens[end].origin == tokens[first].origin)
            end++;
        take_sample(round, tokens + first, end - first);
    }
    free(tokens);
}

void solver_read_tokens(struct round *round)
{
    struct corpus *corpus = round->evaluator->corpus;
    struct solver *solver = round->solver;
    size_t given = round->dictionary->tokens.count;

    /* A user's dictionary is better than ours, and is not to drown in it. */
    if (!solver->token_room)
        solver->token_room =
            given ? MIN(MAX(given / 8, LEAST_ROOM), ROOM_FOR_EACH_ORIGIN) : ROOM_FOR_EACH_ORIGIN;
    while (solver->n_modules_read < corpus->reach.modules.count)
        read_module(round, corpus->reach.modules.items[solver->n_modules_read++]);
}

#include "triage/identity.h"

#include "base/hash.h"
#include "triage/steps.h"

/* A passage with so many effects, a condition counting as two, is seldom repeated. */
#define TELLING_EFFECTS 3

typedef ARRAY(uint32_t) index_list;
typedef uint64_t trait(const void *context, uint32_t index);

/*
 * Hashes as many traits of `self` as it takes to tell it from its rivals, and at last its position
 * among those that are left. So a rival that comes or goes matters only if it is very much alike.
 * `rivals` includes `self`, and is used up.
 */
static uint64_t single_out(index_list rivals, uint32_t self, trait *const *traits,
                           const void *context)
{
    uint64_t hash = 0;
    size_t position = 0;

    do {
        uint64_t own = (*traits)(context, self);
        size_t kept = 0;
        for (size_t i = 0; i < rivals.count; i++)
            if (rivals.items[i] == self || (*traits)(context, rivals.items[i]) == own)
                rivals.items[kept++] = rivals.items[i];
        rivals.count = kept;
        hash = hash_mix(hash + own + 1);
    } while (rivals.count > 1 && *++traits);
    while (position < rivals.count && rivals.items[position] != self)
        position++;
    array_free(&rivals);
    return hash + position;
}

static uint64_t name_of(const void *outline, uint32_t function)
{
    return steps_function_name((struct graph_function){outline, function});
}

static uint64_t hash_code(const struct outline *outline, uint32_t function, bool with_offsets)
{
    step_list steps = steps_read((struct graph_function){outline, function}, false);
    uint64_t hash = 0;

    for (const struct step *step = steps.items; step && step < steps.items + steps.count; step++)
        if (step->operation || step->effect)
            hash = hash_mix(hash + step->operation) + step->effect +
                   (with_offsets ? (uint64_t)step->displacement : 0);
    array_free(&steps);
    return hash;
}

static uint64_t code_of(const void *outline, uint32_t function)
{
    return hash_code(outline, function, false);
}

static uint64_t offsets_of(const void *outline, uint32_t function)
{
    return hash_code(outline, function, true);
}

/* The blocks that call the function, or jump to it from another. The caller frees the list. */
static index_list callers_of(const struct outline *outline, uint32_t function)
{
    const struct cfg *cfg = outline->cfg;
    index_list callers = {0};

    for (size_t i = 0; i < cfg->edges.count; i++) {
        const struct cfg_edge *edge = &cfg->edges.items[i];
        uint32_t block = edge->dst == outline->functions[function].start
                             ? cfg_block_at(cfg, edge->src)
                             : CFG_NONE;
        if (block != CFG_NONE &&
            (edge->kind == EDGE_CALL || outline_function_of(outline, block) != function))
            array_push(&callers, block);
    }
    return callers;
}

static uint64_t conditions_of_calls(const void *outline, uint32_t function)
{
    index_list callers = callers_of(outline, function);
    uint64_t hash = 0;

    for (size_t i = 0; i < callers.count; i++)
        hash += steps_condition(outline, callers.items[i]);
    array_free(&callers);
    return hash;
}

static uint64_t identify_function(struct graph_function function, bool has_name)
{
    static trait *const traits[] = {name_of, code_of, offsets_of, conditions_of_calls, NULL};
    const struct outline *outline = function.outline;
    uint32_t n_blocks = outline->functions[function.index].block_count;
    index_list rivals = {0};

    /* Counting blocks spares us from reading the code of most functions. */
    for (uint32_t i = 0; i < outline->function_count; i++)
        if (i == function.index || (!outline->functions[i].is_stub &&
                                    (has_name || outline->functions[i].block_count == n_blocks)))
            array_push(&rivals, i);
    return single_out(rivals, function.index, has_name ? traits : traits + 1, outline);
}

struct body {
    const struct outline *outline;
    step_list steps;
};

/* A sum, because compilers reorder the instructions of a passage freely. */
static uint64_t hash_passage(const step_list *steps, size_t index, unsigned *n_effects)
{
    const struct step *self = &steps->items[index], *step = self;
    uint64_t hash = 0;

    while (step > steps->items && step[-1].passage == self->passage)
        step--;
    for (; step < steps->items + steps->count && step->passage == self->passage; step++) {
        hash += hash_mix(step->effect);
        *n_effects += step->effect != 0;
    }
    return hash_mix(hash);
}

static uint64_t condition_of(const void *context, uint32_t step)
{
    const struct body *body = context;

    return steps_condition(body->outline, body->steps.items[step].block);
}

/* A plain passage may get a twin in any release, so its condition counts even while it has none. */
static uint64_t passage_of(const void *context, uint32_t index)
{
    const struct body *body = context;
    const struct step *step = &body->steps.items[index];
    unsigned n_effects = 0;
    uint64_t hash = hash_passage(&body->steps, index, &n_effects);

    return hash + (step->effect ? step->effect : step->operation) +
           (n_effects < TELLING_EFFECTS ? condition_of(body, index) : 0);
}

static uint64_t displacement_of(const void *context, uint32_t step)
{
    const struct body *body = context;

    return (uint64_t)body->steps.items[step].displacement;
}

static void list_passages(const struct outline *outline, passage_list *passages)
{
    for (uint32_t i = 0; i < outline->function_count; i++) {
        step_list steps = steps_read((struct graph_function){outline, i}, false);
        for (size_t k = 0; k < steps.count; k++)
            if (k == 0 || steps.items[k].passage != steps.items[k - 1].passage)
                array_push(passages, (struct passage){hash_passage(&steps, k, &(unsigned){0}),
                                                      steps.items[k].block});
        array_free(&steps);
    }
}

/* Whether no other function has this passage under this condition. */
static bool is_unique(struct graphs *graphs, struct graph_function function, uint32_t self,
                      uint64_t condition)
{
    const struct outline *outline = function.outline;
    passage_list *passages = graphs_passages(graphs, outline);
    step_list steps = steps_read(function, false);
    uint64_t hash = hash_passage(&steps, self, &(unsigned){0});

    array_free(&steps);
    if (passages->count == 0)
        list_passages(outline, passages);
    for (size_t i = 0; i < passages->count; i++) {
        const struct passage *other = &passages->items[i];
        if (other->hash == hash && outline_function_of(outline, other->block) != function.index &&
            steps_condition(outline, other->block) == condition)
            return false;
    }
    return true;
}

static void identify_step(struct graphs *graphs, const struct body *body, uint32_t self,
                          struct identity *identity)
{
    static trait *const traits[] = {passage_of, condition_of, displacement_of, NULL};
    const struct step *step = &body->steps.items[self];
    const struct graph_function function = {body->outline,
                                            outline_function_of(body->outline, step->block)};
    uint64_t condition = condition_of(body, self);
    unsigned n_effects = condition ? 2 : 0;
    index_list rivals = {0};

    for (uint32_t i = 0; i < body->steps.count; i++)
        if (body->steps.items[i].effect == step->effect)
            array_push(&rivals, i);
    uint64_t within = single_out(rivals, self, traits, body);
    uint64_t passage = hash_passage(&body->steps, self, &n_effects);
    identity->effect = step->effect ? step->effect : step->operation;
    if (n_effects >= TELLING_EFFECTS)
        identity->passage = hash_mix(passage + identity->effect) + condition;
    /* Any change to a function without a name changes its identity, so that is a last resort. */
    if (!identity->name && identity->passage && is_unique(graphs, function, self, condition))
        identity->instruction = identity->passage;
    identity->instruction += within;
    identity->copy += within;
}

struct identity identity_of(struct graphs *graphs, const struct crash *crash,
                            const struct site *site, bool use_names)
{
    uint64_t vaddr = site->vaddr - site->is_caller;
    struct graph_function function;

    /* Of code outside all functions, only the address is known. */
    if (!graphs_find(graphs, crash, site, &function)) {
        uint64_t hash = hash_mix(site->module == NO_MODULE ? 0 : site->vaddr);
        return (struct identity){.function = hash, .instruction = hash, .copy = hash};
    }
    bool is_main = graphs_is_main(function);
    struct identity identity = {.name = is_main     ? hash_bytes("main", strlen("main"))
                                        : use_names ? steps_function_name(function)
                                                    : 0};
    struct body body = {function.outline, steps_read(function, use_names)};
    index_list callers = callers_of(function.outline, function.index);

    identity.function = is_main ? identity.name : identify_function(function, identity.name);
    identity.instruction = hash_mix(identity.function);
    identity.copy = hash_mix(code_of(function.outline, function.index));
    if (!identity.name)
        identity.n_messages = steps_messages(function, identity.messages, IDENTITY_MESSAGES);
    identity.n_callers = (unsigned)callers.count;
    for (uint32_t i = 0; i < body.steps.count; i++)
        if (body.steps.items[i].vaddr <= vaddr && vaddr < body.steps.items[i].end)
            identify_step(graphs, &body, i, &identity);
    array_free(&callers);
    array_free(&body.steps);
    return identity;
}

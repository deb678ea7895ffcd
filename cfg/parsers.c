#include "cfg/parsers.h"

#include <string.h>

/* These bound the time on a large program. */
#define MAX_REACHED 256
#define MAX_STEPS (1U << 25)
/* Weight counts for less with each call that lies between, or `main` would always win. */
#define DECAY 0.8
#define NAME_FACTOR 8.0
#define UNNAMED_FACTOR 0.5

struct search {
    const struct outline *outline;
    const struct survey *survey;
    uint32_t *stands_for; /* for a stub, the module's own function of that name; else itself */
    uint32_t *visited_from;
    uint64_t steps;
};

static double own_share(const struct survey *survey, uint32_t function)
{
    double share = 0;

    for (int m = 0; m < METRIC_COUNT; m++)
        share += (double)survey->functions[function].of[m] / MAX(survey->all.of[m], 1);
    return share / METRIC_COUNT;
}

static int by_name(const void *left, const void *right, void *context)
{
    const struct outline_function *functions = context;

    return strcmp(functions[*(const uint32_t *)left].name,
                  functions[*(const uint32_t *)right].name);
}

/* A library calls its own exported functions through the PLT. "f@plt" sorts soon after "f". */
static void resolve_stubs(struct search *search)
{
    const struct outline *outline = search->outline;
    uint32_t *sorted = mem_alloc(outline->function_count + 1, sizeof(*sorted));

    for (uint32_t i = 0; i < outline->function_count; i++)
        sorted[i] = search->stands_for[i] = i;
    qsort_r(sorted, outline->function_count, sizeof(*sorted), by_name, outline->functions);
    for (size_t i = 0; i < outline->function_count; i++) {
        const struct outline_function *stub = &outline->functions[sorted[i]];
        size_t length = strcspn(stub->name, "@");
        for (size_t k = i; stub->is_stub && k-- > 0 && i - k < MAX_REACHED &&
                           strncmp(outline->functions[sorted[k]].name, stub->name, length) == 0;)
            if (!outline->functions[sorted[k]].name[length])
                search->stands_for[sorted[i]] = sorted[k];
    }
    free(sorted);
}

static struct parser_guess weigh_reach(struct search *search, uint32_t root)
{
    const struct outline *outline = search->outline;
    struct parser_guess guess = {.function = root};
    struct {
        uint32_t function;
        double factor;
    } queue[MAX_REACHED] = {{root, 1}};

    search->visited_from[root] = root + 1;
    for (size_t next = 0, count = 1; next < count; next++) {
        const struct outline_function *function = &outline->functions[queue[next].function];
        guess.share += own_share(search->survey, queue[next].function);
        guess.score += own_share(search->survey, queue[next].function) * queue[next].factor;
        for (uint32_t i = 0; i < function->block_count && search->steps++ < MAX_STEPS; i++) {
            size_t n_edges = 0;
            const struct cfg_edge *edges =
                cfg_successors(outline->cfg, function->blocks[i], &n_edges);
            for (size_t e = 0; e < n_edges && count < MAX_REACHED; e++) {
                uint32_t callee =
                    edges[e].block == CFG_NONE
                        ? root
                        : search->stands_for[outline_function_of(outline, edges[e].block)];
                if (search->visited_from[callee] == root + 1)
                    continue;
                search->visited_from[callee] = root + 1;
                queue[count].function = callee;
                queue[count++].factor = queue[next].factor * DECAY;
            }
        }
    }
    return guess;
}

static bool has_any(const char *name, const char *const *words)
{
    while (*words && !strcasestr(name, *words))
        words++;
    return *words;
}

static double name_factor(const char *name)
{
    static const char *const reading[] = {"parse",   "decod",  "decompress", "uncompress",
                                          "inflate", "unpack", "deserial",   "load",
                                          "read",    "scan",   "d2i_",       NULL};
    static const char *const other[] = {"free", "delete", "destroy", "reset", "create", "init",
                                        "emit", "write",  "dump",    "print", "encod",  NULL};

    if (strncmp(name, "sub_", 4) == 0)
        return UNNAMED_FACTOR;
    if (has_any(name, other) || strcmp(name, "main") == 0)
        return 1 / NAME_FACTOR;
    return has_any(name, reading) ? NAME_FACTOR : 1;
}

static int likeliest_first(const void *left, const void *right)
{
    const struct parser_guess *a = left, *b = right;

    if (a->score != b->score)
        return a->score < b->score ? 1 : -1;
    return compare_u64(a->function, b->function);
}

size_t parsers_guess(const struct outline *outline, const struct survey *survey,
                     struct parser_guess *out, size_t most)
{
    size_t count = outline->function_count, n_guesses = 0;
    struct search search = {outline, survey, mem_alloc(count + 1, sizeof(uint32_t)),
                            .visited_from = mem_alloc(count + 1, sizeof(uint32_t))};
    struct parser_guess *all = mem_alloc(count + 1, sizeof(*all));

    resolve_stubs(&search);
    for (uint32_t i = 0; i < count; i++) {
        if (outline->functions[i].is_stub)
            continue;
        all[n_guesses] = weigh_reach(&search, i);
        all[n_guesses].score *= name_factor(outline->functions[i].name);
        n_guesses += all[n_guesses].score > 0;
    }
    qsort(all, n_guesses, sizeof(*all), likeliest_first);
    n_guesses = MIN(n_guesses, most);
    memcpy(out, all, n_guesses * sizeof(*out));
    free(all);
    free(search.visited_from);
    free(search.stands_for);
    return n_guesses;
}

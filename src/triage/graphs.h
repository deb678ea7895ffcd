/* The control-flow graphs of the modules that crashes name, each built when it is first needed. */
#ifndef TRIAGE_GRAPHS_H
#define TRIAGE_GRAPHS_H

#include "cfg/outline.h"
#include "triage/crash.h"

/* A zeroed one is empty. */
struct graphs {
    ARRAY(struct module_graph) modules;
    struct risky_list *risky;
};

void graphs_free(struct graphs *graphs);

/* A function in its module's graph. */
struct graph_function {
    const struct outline *outline;
    uint32_t index;
};

/* A passage of code, by the hash of its effects. */
struct passage {
    uint64_t hash;
    uint32_t block;
};

typedef ARRAY(struct passage) passage_list;

/* Where all passages of a module are kept, once somebody has listed them. */
passage_list *graphs_passages(struct graphs *graphs, const struct outline *outline);

/* Whether it is the one that the program's entry point hands to the C library. */
bool graphs_is_main(struct graph_function function);

/* Finds the function around a site. Fails if its module cannot be read, or has none there. */
bool graphs_find(struct graphs *graphs, const struct crash *crash, const struct site *site,
                 struct graph_function *out);

/* Gives the addresses at which the function's loops begin, each loop before those inside it. */
size_t graphs_loop_heads(struct graph_function function, uint64_t *heads, size_t most);

#endif

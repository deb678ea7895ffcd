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

/* Finds the function around a site. Fails if its module cannot be read, or has none there. */
bool graphs_find(struct graphs *graphs, const struct crash *crash, const struct site *site,
                 struct graph_function *out);

/* Gives the addresses at which the function's loops begin, each loop before those inside it. */
size_t graphs_loop_heads(struct graph_function function, uint64_t *heads, size_t most);

#endif

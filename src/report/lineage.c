#include "report/lineage.h"

#include <string.h>

static struct ancestor parent_of(const struct history *history, const struct ancestor *child)
{
    const struct origin *origin = &child->meta->origin;
    bool is_import = strcmp(origin->op, "sync") == 0;
    bool is_rerun = strcmp(origin->op, "resume") == 0 || strcmp(origin->op, "guard") == 0;
    struct ancestor parent = {
        .instance = child->instance,
        .kind = SAVED_QUEUE,
        .was_fuzzed = !is_import && !is_rerun,
        .favour = origin->favour,
    };

    if (is_import)
        parent.instance = origin->source ? history_instance(history, origin->source) : NULL;
    if (parent.instance && origin->parent != ID_NONE)
        parent.meta = journal_find(&parent.instance->journal, SAVED_QUEUE, origin->parent);
    return parent;
}

lineage lineage_of(const struct history *history, const struct instance *instance,
                   uint32_t crash_id)
{
    struct ancestor at = {instance, SAVED_CRASHES,
                          .meta = journal_find(&instance->journal, SAVED_CRASHES, crash_id)};
    struct map seen = {0}; /* a peer that started afresh can close a circle */
    lineage chain = {0};

    for (; at.meta && map_get(&seen, (uintptr_t)at.meta) == MAP_NONE;
         at = parent_of(history, &at)) {
        map_put(&seen, (uintptr_t)at.meta, 0);
        array_push(&chain, at);
    }
    for (size_t i = 0; i < chain.count / 2; i++) {
        at = chain.items[i];
        chain.items[i] = chain.items[chain.count - 1 - i];
        chain.items[chain.count - 1 - i] = at;
    }
    map_free(&seen);
    return chain;
}

#include "fuzz/findings/path_set.h"

void path_set_free(struct path_set *set)
{
    array_free(&set->paths_through);
}

bool path_set_is_new(struct path_set *set, const struct hits *hits)
{
    const uint32_t *through = array_reserve(&set->paths_through, hits->capacity);
    size_t common = 0;

    for (size_t i = 0; i < hits->n_touched; i++) {
        if (through[hits->touched[i]] == 0)
            return true;
        common += through[hits->touched[i]] == set->n_paths;
    }
    return set->n_paths == 0 || common < set->n_common;
}

void path_set_add(struct path_set *set, const struct hits *hits)
{
    uint32_t *through = array_reserve(&set->paths_through, hits->capacity);

    set->n_paths++;
    set->n_common = 0;
    for (size_t i = 0; i < hits->n_touched; i++)
        set->n_common += ++through[hits->touched[i]] == set->n_paths;
}

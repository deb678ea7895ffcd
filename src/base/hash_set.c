#include "base/hash_set.h"

bool hash_set_has(const hash_set *set, uint64_t hash)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i] == hash)
            return true;
    return false;
}

void hash_set_add(hash_set *set, uint64_t hash)
{
    if (!hash_set_has(set, hash))
        array_push(set, hash);
}

bool hash_sets_meet(const hash_set *a, const hash_set *b)
{
    for (size_t i = 0; i < a->count; i++)
        if (hash_set_has(b, a->items[i]))
            return true;
    return false;
}

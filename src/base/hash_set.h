/* A few hashes, each once, in the order of their coming. A zeroed one is empty. */
#ifndef BASE_HASH_SET_H
#define BASE_HASH_SET_H

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

typedef ARRAY(uint64_t) hash_set;

bool hash_set_has(const hash_set *set, uint64_t hash);
void hash_set_add(hash_set *set, uint64_t hash);
bool hash_sets_meet(const hash_set *a, const hash_set *b);

#endif

/* Sorting and searching arrays whose items begin with a 64-bit address. */
#ifndef BASE_SEARCH_H
#define BASE_SEARCH_H

#include <stddef.h>
#include <stdint.h>

static inline int compare_u64(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static inline int by_address(const void *left, const void *right)
{
    return compare_u64(*(const uint64_t *)left, *(const uint64_t *)right);
}

#define sort_array(array, compare)                                                                 \
    ((array)->count ? qsort((array)->items, (array)->count, sizeof(*(array)->items), (compare))    \
                    : (void)0)

/* How many items of a sorted array lie at or below `vaddr`. */
#define count_up_to(array, vaddr)                                                                  \
    count_items_up_to((array)->items, (array)->count, sizeof(*(array)->items), (vaddr))

static inline size_t count_items_up_to(const void *items, size_t count, size_t item_size,
                                       uint64_t vaddr)
{
    size_t low = 0;

    while (low < count) {
        size_t middle = (low + count) / 2;
        if (*(const uint64_t *)((const char *)items + middle * item_size) <= vaddr)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

#endif

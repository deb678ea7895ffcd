#include "fuzz/schedule/edge_set.h"

#include "base/memory.h"

struct __attribute__((packed)) edge_word {
    uint64_t bits;
    uint32_t index;
};

struct edge_set edge_set_from_hits(const struct hits *hits, uint64_t *scratch)
{
    size_t n_words = 0;

    for (size_t i = 0; i < hits->n_touched; i++) {
        uint64_t *word = &scratch[hits->touched[i] / EDGES_PER_WORD];
        n_words += *word == 0;
        *word |= UINT64_C(1) << hits->touched[i] % EDGES_PER_WORD;
    }
    struct edge_set set = {.words = mem_alloc(n_words, sizeof(*set.words))};
    for (size_t i = 0; i < hits->n_touched; i++) {
        uint32_t index = hits->touched[i] / EDGES_PER_WORD;
        if (scratch[index])
            set.words[set.n_words++] = (struct edge_word){scratch[index], index};
        scratch[index] = 0;
    }
    return set;
}

void edge_set_free(struct edge_set *set)
{
    free(set->words);
    *set = (struct edge_set){0};
}

void edge_set_mark(const struct edge_set *set, uint64_t *bitmap)
{
    for (uint32_t i = 0; i < set->n_words; i++)
        bitmap[set->words[i].index] |= set->words[i].bits;
}

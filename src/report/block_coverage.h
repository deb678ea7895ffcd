/* Which blocks of which files a set of inputs has reached. */
#ifndef REPORT_BLOCK_COVERAGE_H
#define REPORT_BLOCK_COVERAGE_H

#include "cfg/outline.h"
#include "decoder/hits.h"

/* A queue entry. The strings are borrowed. */
struct witness {
    const char *instance, *file;
    size_t size;
};

/* Risky calls, back edges and memory accesses, by metric. */
struct load {
    uint64_t of[METRIC_COUNT];
};

struct block_coverage_block {
    struct weights weights; /* of its own instructions and back edges */
    bool reached;
    struct witness witness; /* the smallest input that ran its last instruction, if that branches */
};

struct block_coverage_module {
    struct image *image;
    struct cfg *cfg;
    struct outline *outline;
    struct block_coverage_block *blocks; /* as in the graph */
    size_t n_reached;
};

/* A zeroed one, with `risky` set, is empty. It outlives the runners that filled it. */
struct block_coverage {
    struct risky_list *risky;
    ARRAY(struct block_coverage_module) modules;
    size_t n_inputs;
    /* The inputs from which a way to their instance's --target is known. */
    ARRAY(struct approach {
        const char *place;
        uint32_t distance;
        struct witness witness;
    })
    approaches;
};

/* Where the edges of one table lie in an blocks. A zeroed one is empty. */
struct block_coverage_index {
    ARRAY(uint32_t) modules;
    ARRAY(size_t) smallest; /* by edge: 1 + the size of the smallest input so far, or 0 */
};

void block_coverage_add_run(struct block_coverage *blocks, struct block_coverage_index *index,
                            const struct edge_table *table, const struct hits *hits,
                            struct witness witness);
void block_coverage_index_free(struct block_coverage_index *index);
/* Frees the risky list too. */
void block_coverage_free(struct block_coverage *blocks);

void load_add(struct load *load, struct weights weights);
/* The sum of its shares of the three totals, by which code is ranked. */
double load_rank(const struct load *load, const struct load *total);
/* Of the blocks that were not reached. */
struct load block_coverage_unreached_load(const struct block_coverage *blocks);

#endif

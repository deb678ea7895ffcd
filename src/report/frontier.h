/* The sensitive code that lies one untaken branch away from what the queue has reached. */
#ifndef REPORT_FRONTIER_H
#define REPORT_FRONTIER_H

#include "report/block_coverage.h"

/* A way that no input took, out of a branch that some input ran. */
struct gate {
    const struct block_coverage_module *module;
    uint32_t block; /* which the branch ends */
    const struct cfg_edge *edge;
    /*
     * The unreached blocks behind it, in called functions too. Each block counts for the gate that
     * is fewest edges away, so that none counts twice.
     */
    size_t n_blocks;
    struct load load;
    double rank;
    uint32_t heaviest_function; /* behind it; an index into the outline */
};

typedef ARRAY(struct gate) gates;

/* The gates with anything sensitive behind them, heaviest first. They point into the blocks. */
gates frontier_find(const struct block_coverage *blocks);

#endif

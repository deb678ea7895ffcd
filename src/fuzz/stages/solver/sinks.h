/*
 * The places in one basic block where a wrong number corrupts memory, by the metric that weighs
 * them: the sizes given to risky calls (func), the bounds of loops (loop), and indices, factors and
 * divisors (bb).
 */
#ifndef FUZZ_STAGES_SOLVER_SINKS_H
#define FUZZ_STAGES_SOLVER_SINKS_H

#include "fuzz/stages/solver/site.h"

/* Appends those of the metrics that have bit `1 << metric` in `metrics`. */
void sinks_of_block(struct cfg *cfg, uint32_t block, uint32_t module, unsigned metrics,
                    site_list *out);

#endif

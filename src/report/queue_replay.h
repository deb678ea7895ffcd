/* Runs a campaign's queues again, since its folder stores no edge. */
#ifndef REPORT_QUEUE_REPLAY_H
#define REPORT_QUEUE_REPLAY_H

#include "report/block_coverage.h"
#include "report/history.h"
#include "triage/triage.h"

/*
 * Runs each different input once, as the instance that holds it would. What cannot be run becomes
 * a notice in `history`, which must outlive `out`. Of `options`, the kind of tracer,
 * `progress` and `stop` count.
 */
void queue_replay(struct history *history, const struct triage_options *options,
                  struct block_coverage *out);

#endif

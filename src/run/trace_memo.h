/*
 * The edge counts of traces that have come more than once. A quarter to three quarters of a
 * campaign's packets are such repeats.
 */
#ifndef RUN_TRACE_MEMO_H
#define RUN_TRACE_MEMO_H

#include "decoder/hits.h"
#include "trace/execution.h"

/* 128 bits, so that two traces never share one by chance. */
struct trace_digest {
    uint64_t low, high;
};

/* Zeroed at first. */
struct trace_memo {
    struct memo_slot *slots;
    uint32_t *ring;     /* the counts; new ones overwrite the oldest */
    uint64_t n_written; /* words, ever */
};

/* Of all that a run's counts depend on: its packets, their layouts and its start-up. */
struct trace_digest trace_digest(const struct execution *execution);

/* Replaces `hits`, if the memo has counts for the trace. It must have room for every edge. */
bool trace_memo_get(const struct trace_memo *memo, struct trace_digest digest, struct hits *hits);
/* Most traces come only once, so the counts are kept when they are put for the second time. */
void trace_memo_put(struct trace_memo *memo, struct trace_digest digest, const struct hits *hits);
void trace_memo_free(struct trace_memo *memo);

#endif

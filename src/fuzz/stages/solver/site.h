/* The places in one basic block where the program compares, and how to read each. */
#ifndef FUZZ_STAGES_SOLVER_SITE_H
#define FUZZ_STAGES_SOLVER_SITE_H

#include "cfg/compares.h"
#include "decoder/decoder.h"
#include "trace/probe/probe.h"

enum site_kind {
    SITE_NUMBERS, /* two integers, or the bits of two floating-point numbers */
    SITE_BITS,    /* test: a value and a mask */
    SITE_ZERO,    /* a register tested with itself */
    SITE_SWITCH,
    SITE_BYTES,   /* two blocks of memory, or two vectors */
    SITE_STRINGS, /* the same, but each ends at a NUL */
    SITE_CALL,    /* an unknown function that returns an answer, and so may be either of those */
    /* These compare nothing, or not for that purpose. See sinks.h. */
    SITE_SIZE,
    SITE_LOOP_BOUND,
    SITE_INDEX,
    SITE_FACTORS,
    SITE_DIVISOR,
};

struct compare_site {
    struct probe_point point;
    enum site_kind kind;
    bool ordered;                    /* something asks which side is greater */
    bool open;                       /* in a choice: the queue lacks a way out of its block */
    uint32_t group;                  /* 0, or the same for sites whose results one block merges */
    const struct switch_site *cases; /* for a switch, or for the check of its range; else NULL */
};

typedef ARRAY(struct compare_site) site_list;

/* Appends the sites whose result the block uses. They point into `compares`. */
void sites_of_block(const struct cfg *cfg, const struct compares *compares, uint32_t block,
                    uint32_t module, site_list *out);

/* Appends a site that has all but its place. */
void site_add(const struct cfg *cfg, uint32_t module, uint64_t vaddr, struct compare_site site,
              site_list *out);
struct compare_site site_of_values(enum site_kind kind, struct operand left, struct operand right,
                                   unsigned width);

/* As in struct probe_plan. */
struct site_limits {
    uint32_t hits_each, readings;
    unsigned timeout_ms;
};

/* As probe_run. The sites' modules are those of `table`. */
int sites_probe(struct prober *prober, const struct edge_table *table, const site_list *sites,
                struct site_limits limits, struct bytes input, struct probe_log *log,
                struct error *err);

#endif

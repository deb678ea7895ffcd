/* PT packets from one address space into edge counts and a verdict. */
#ifndef DECODER_DECODER_H
#define DECODER_DECODER_H

#include <stdbool.h>

#include "base/error.h"
#include "decoder/hits.h"

enum engine {
    ENGINE_FAST,   /* the cache, which hands what it does not know to libipt */
    ENGINE_LIBIPT, /* libipt's instruction decoder alone: the reference */
};

/* In rising order of damage. Only the first two may count as coverage. */
enum trace_quality {
    TRACE_COMPLETE,
    TRACE_GAPPED,    /* the CPU reported an overflow, so the counts are lower bounds */
    TRACE_TRUNCATED, /* the buffer filled, or the trace ends inside a packet */
    TRACE_DESYNCED,  /* there is no PSB, or the packets contradict the code */
};
#define TRACE_QUALITY_COUNT 4

const char *trace_quality_name(enum trace_quality quality);

struct verdict {
    enum trace_quality quality;
    uint32_t overflows, errors;
    uint64_t first_error_offset;
    const char *first_error; /* static text, or NULL without errors */
    uint32_t unplaced;       /* the errors that were flow into an address with no placed code */
    uint64_t first_unplaced_ip;
    uint64_t skipped; /* bytes before the first PSB: all of them, if there is none */
    uint64_t unread;  /* bytes that ENGINE_FAST left out to keep to `libipt_limit` */
};

/* Adds what was found in a later part of the same trace. */
void verdict_add(struct verdict *verdict, const struct verdict *later);

struct address_range {
    uint64_t start, end; /* run-time addresses; `end` is past the last byte */
};

/* No CPU has more address filters, and a longer list is ignored. */
#define DECODER_MAX_FILTERS 4

/* What is known of the machine that wrote the packets. Zeroes mean nothing is. */
struct decoder_config {
    const struct address_range *filters; /* the CPU's address filters; copied */
    size_t n_filters;
    uint16_t cpu_family; /* of an Intel CPU, for libipt's errata; an unknown one is no error */
    uint8_t cpu_model, cpu_stepping;
    bool plain; /* decode with no instruction that the oldest x86-64 CPU lacks, as it would */
    size_t libipt_limit; /* the bytes of one trace that ENGINE_FAST may hand to libipt; 0 for any */
};

struct decoder;

/* Several decoders may share a table, which must outlive them. */
struct decoder *decoder_create(struct edge_table *table, const struct decoder_config *config);
void decoder_free(struct decoder *decoder);

/*
 * Places a module's code at vaddr + `bias`; this may happen between traces too. Flow through a
 * module that is not `counted` is followed, but counts as if an address filter had left it out.
 * Placing the same module at the same place again does nothing. Fails, with nothing changed, if
 * other code is there.
 */
int decoder_place(struct decoder *decoder, module_id module, uint64_t bias, bool counted,
                  struct error *err);

/* Adds the edges of one trace to `hits`. Any bytes are safe, and none past `size` is read. */
struct verdict decoder_run(struct decoder *decoder, enum engine engine, const uint8_t *packets,
                           size_t size, struct hits *hits);

/* One end of a branch. Outside all placed code it is MODULE_UNTRACED and a run-time address. */
struct place {
    module_id module;
    uint64_t vaddr; /* 0 with MODULE_UNTRACED if the trace does not say, as at a system call */
};

enum transfer_kind {
    TRANSFER_CONDITIONAL, /* taken or not */
    TRANSFER_JUMP,
    TRANSFER_CALL,
    TRANSFER_RETURN,
    TRANSFER_FAR, /* such as a system call */
};

struct transfer {
    enum transfer_kind kind;
    struct place src, dst;
};

/*
 * Fills `out` with the last branches that counted code executed, oldest first, and returns how many
 * there are. Unlike edges they include those that leave it, such as a return to a smashed address.
 * None is from before an overflow or an error, unless no branch follows that.
 */
size_t decoder_last_branches(struct decoder *decoder, const uint8_t *packets, size_t size,
                             struct transfer *out, size_t most);

/* How many traces ENGINE_FAST has needed libipt for, if only in part. */
uint64_t decoder_fallbacks(const struct decoder *decoder);

#endif

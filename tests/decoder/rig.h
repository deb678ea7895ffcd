/* A random program, placed in two decoders that share a table: a plain one, and one that is not. */
#ifndef TESTS_DECODER_RIG_H
#define TESTS_DECODER_RIG_H

#include "decoder/decoder.h"
#include "tests/decoder/cpu.h"

struct rig {
    uint64_t seed;
    unsigned features;
    struct rng rng;
    struct program program;
    struct risky_list *risky;
    struct edge_table *table;
    struct decoder *decoder, *plain;
    struct hits hits; /* of the last trace */
    bool is_corrupt;  /* see rig_decode */
    size_t n_excused;
};

/* How many seeds a test tries: `usual`, times $DECODER_EFFORT if that is set. */
uint64_t rig_seeds(uint64_t usual);
/* A random mix that the fast engine must decode by itself. */
unsigned rig_random_features(uint64_t seed);

void rig_open(struct rig *rig, uint64_t seed, unsigned features);
void rig_close(struct rig *rig);

/*
 * Decodes with libipt and with both fast engines, and fails the test unless all three agree. What
 * corrupt packets mean depends on where libipt starts and on its version, so with `is_corrupt` a
 * difference is only counted, unless the fast engine alone differs from libipt 2.0.
 */
struct verdict rig_decode(struct rig *rig, const uint8_t *packets, size_t size);

struct place rig_place(const struct rig *rig, const struct op *op);
/* Adds the counts that the stream should give. */
void rig_expect(struct rig *rig, const struct stream *stream, struct hits *expected);

/* Names the seed, so that the failure can be run again. */
#define rig_check(rig, condition)                                                                  \
    do {                                                                                           \
        if (!(condition))                                                                          \
            test_fail("seed %llu, features %#x: %s", (unsigned long long)(rig)->seed,              \
                      (rig)->features, #condition);                                                \
    } while (0)

#endif

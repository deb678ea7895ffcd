/* Traces that outgrow the fast engine's caches, and counts that outgrow 32 bits. */
#include <string.h>

#include "decoder/fast.h"
#include "decoder/walk.h"
#include "tests/decoder/writer.h"
#include "tests/support/test.h"

#define START 0x400000
#define JE_SIZE 3

/*
 * A ring of `je +1; nop`, closed by a jump, and a trace of random bits through it. Each bit is one
 * edge, so the right counts need no decoding.
 */
struct ring {
    size_t n_branches;
    uint32_t (*counts)[2]; /* by branch and bit */
    struct writer writer;
    struct rng rng;
    struct risky_list *risky;
    struct machine machine;
    struct space space;
    struct walk_cache *cache;
    struct hits hits;
};

static void ring_open(struct ring *ring, size_t n_branches, size_t n_bits)
{
    size_t size = n_branches * JE_SIZE + 5;
    int32_t back = -(int32_t)size;
    uint8_t *code = mem_alloc(size, 1);
    struct error err;

    *ring = (struct ring){n_branches, mem_alloc(n_branches, sizeof(*ring->counts)),
                          .writer.rng = &ring->rng};
    for (size_t i = 0; i < n_branches; i++)
        memcpy(code + i * JE_SIZE, (const uint8_t[]){0x74, 0x01, 0x90}, JE_SIZE);
    code[size - 5] = 0xe9;
    memcpy(code + size - 4, &back, sizeof(back));
    assert_ok(risky_list_load(NULL, &ring->risky, &err), &err);
    ring->space.table = edge_table_create(ring->risky);
    edge_table_add_module(ring->space.table, image_from_code("ring", code, size));
    free(code);
    assert_ok(space_place(&ring->space, 0, START, true, &err), &err);
    machine_init(&ring->machine, &(struct decoder_config){0});
    ring->cache = cache_create(&ring->machine, &ring->space, false);

    writer_psb(&ring->writer, START);
    for (size_t i = 0; i < n_bits; i++) {
        bool taken = rng_percent(&ring->rng, 50);
        ring->counts[i % n_branches][taken]++;
        writer_bit(&ring->writer, taken);
    }
    writer_bit(&ring->writer, true); /* whose edge the end of the trace drops */
    writer_flush(&ring->writer);
}

static void ring_close(struct ring *ring)
{
    hits_free(&ring->hits);
    cache_free(ring->cache);
    edge_table_free(ring->space.table);
    space_free(&ring->space);
    risky_list_free(ring->risky);
    writer_free(&ring->writer);
    free(ring->counts);
}

static void ring_decode(struct ring *ring)
{
    assert_true(fast_run(ring->cache, ring->writer.bytes.items, ring->writer.bytes.count,
                         &(struct fast_leg){.stop = SIZE_MAX}, &ring->hits));
}

static uint32_t *count_of(struct ring *ring, size_t branch, bool taken)
{
    uint64_t src = branch * JE_SIZE;
    edge_id edge = edge_table_intern(ring->space.table, 0, src, 0, src + 2 + taken);

    hits_reserve(&ring->hits, (size_t)edge + 1);
    return &ring->hits.count[edge];
}

static void assert_exact(struct ring *ring)
{
    for (size_t i = 0; i < ring->n_branches; i++)
        for (int taken = 0; taken < 2; taken++)
            assert_int_equal(*count_of(ring, i, taken), ring->counts[i][taken]);
}

static void test_counts_survive_forgetting_the_runs(void **state)
{
    const size_t n_runs = PATHS_MAX + PATHS_MAX / 8;
    struct ring ring;

    (void)state;
    ring_open(&ring, 3, n_runs * 48); /* the most bits that a run takes */
    ring_decode(&ring);
    assert_exact(&ring);
    assert_in_range(ring.cache->paths.count, 1, PATHS_MAX / 2);
    ring_close(&ring);
}

static void test_counts_survive_forgetting_the_blocks(void **state)
{
    struct ring ring;

    (void)state;
    ring_open(&ring, BLOCKS_MAX + 1000, BLOCKS_MAX + 2000);
    ring_decode(&ring);
    assert_exact(&ring);
    assert_in_range(ring.cache->blocks.all.count, 1, BLOCKS_MAX / 2);
    ring_close(&ring);
}

static void test_counts_saturate(void **state)
{
    struct ring ring;

    (void)state;
    ring_open(&ring, 1, 1000);
    ring_decode(&ring);
    *count_of(&ring, 0, true) = UINT32_MAX - 10;
    ring_decode(&ring);
    assert_int_equal(*count_of(&ring, 0, true), UINT32_MAX);
    assert_int_equal(*count_of(&ring, 0, false), 2 * ring.counts[0][false]);
    ring_close(&ring);
}

/* The runs of one input that have gaps are merged like this, again and again. */
static void test_counts_that_trade_places_do_not_grow(void **state)
{
    struct hits a = {0}, b = {0};

    (void)state;
    hits_reserve(&a, 3);
    hits_reserve(&b, 5);
    for (int i = 0; i < 10; i++) {
        hits_copy(&a, &b);
        hits_copy(&b, &a);
    }
    assert_in_range(a.capacity, 5, 10);
    hits_free(&a);
    hits_free(&b);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_counts_survive_forgetting_the_runs),
        cmocka_unit_test(test_counts_survive_forgetting_the_blocks),
        cmocka_unit_test(test_counts_saturate),
        cmocka_unit_test(test_counts_that_trade_places_do_not_grow),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

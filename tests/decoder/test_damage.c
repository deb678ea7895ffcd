/* Traces that are cut, corrupt or endless: the verdict says which, and the engines still agree. */
#include <string.h>

#include "decoder/psb.h"
#include "tests/decoder/rig.h"
#include "tests/support/test.h"

static bool is_within(const struct hits *part, const struct hits *whole)
{
    for (size_t i = 0; i < part->n_touched; i++) {
        edge_id edge = part->touched[i];
        if (edge >= whole->capacity || part->count[edge] > whole->count[edge])
            return false;
    }
    return true;
}

static void check_every_cut(struct rig *rig, const struct stream *stream)
{
    const struct writer *writer = &stream->writer;
    struct hits whole = {0};
    size_t packet = 0;

    rig_expect(rig, stream, &whole);
    for (size_t size = 0; size < writer->bytes.count; size++) {
        bool between_packets =
            packet < writer->starts.count && writer->starts.items[packet] == size;
        struct verdict verdict = rig_decode(rig, writer->bytes.items, size);

        packet += between_packets;
        if (size < PSB_SIZE)
            rig_check(rig, verdict.quality == TRACE_DESYNCED && verdict.skipped == size);
        else
            rig_check(rig, verdict.quality == (between_packets ? TRACE_COMPLETE : TRACE_TRUNCATED));
        rig_check(rig, is_within(&rig->hits, &whole));
    }
    hits_free(&whole);
}

static void test_a_cut_anywhere_invents_no_edge(void **state)
{
    /* Without the TIP.PGE after it, BDM70's FUP contradicts the rest of the trace. */
    const unsigned left_out = WITH_OVERFLOWS | WITH_LATE_START | WITH_BDM70;

    (void)state;
    for (uint64_t seed = 0; seed < rig_seeds(40); seed++) {
        struct stream stream;
        struct rig rig;

        rig_open(&rig, seed, rig_random_features(seed) & ~left_out);
        stream_generate(&stream, &rig.program, rig.features, 200, &rig.rng);
        check_every_cut(&rig, &stream);
        stream_free(&stream);
        rig_close(&rig);
    }
}

/* Changes a byte, or removes, repeats or moves whole packets, which keeps the rest readable. */
static size_t corrupt(const struct writer *writer, uint8_t *out, struct rng *rng)
{
    const uint8_t *bytes = writer->bytes.items;
    const size_t *starts = writer->starts.items, size = writer->bytes.count;
    size_t last = writer->starts.count - 1, at = rng_below(rng, last), from = rng_below(rng, last);
    size_t n_removed = rng_below(rng, 3), n_added = rng_below(rng, 3);
    size_t resume = starts[MIN(at + n_removed, last)];
    size_t added = starts[MIN(from + n_added, last)] - starts[from];

    memcpy(out, bytes, starts[at]);
    memcpy(out + starts[at], bytes + starts[from], added);
    memcpy(out + starts[at] + added, bytes + resume, size - resume);
    size_t new_size = starts[at] + added + size - resume;

    if (n_removed + n_added == 0 || rng_percent(rng, 10))
        out[rng_below(rng, new_size)] ^= (uint8_t)(1 << rng_below(rng, 8));
    /* The less that follows the damage, the likelier that the fast engine gets to the end. */
    return rng_percent(rng, 50) ? new_size : MIN(new_size, starts[at] + added + from % 80);
}

static void test_engines_agree_on_corrupt_traces(void **state)
{
    static const unsigned errata[] = {0, 0, WITH_SKYLAKE_ERRATA, WITH_APOLLO_LAKE_ERRATA};
    size_t seen[TRACE_QUALITY_COUNT] = {0}, n_excused = 0;

    (void)state;
    for (uint64_t seed = 0; seed < rig_seeds(150); seed++) {
        struct stream stream;
        struct rig rig;

        rig_open(&rig, seed, rig_random_features(seed) | errata[seed % COUNT_OF(errata)]);
        stream_generate(&stream, &rig.program, rig.features, 150, &rig.rng);
        uint8_t *packets = mem_alloc(2, stream.writer.bytes.count);

        rig.is_corrupt = true;
        for (size_t i = 0; i < 150; i++)
            seen[rig_decode(&rig, packets, corrupt(&stream.writer, packets, &rig.rng)).quality]++;
        n_excused += rig.n_excused;
        free(packets);
        stream_free(&stream);
        rig_close(&rig);
    }
    for (size_t i = 0; i < TRACE_QUALITY_COUNT; i++)
        assert_true(seen[i] > 0);
    print_message("the engines differ in %zu of %zu decodings\n", n_excused,
                  2 * 150 * rig_seeds(150));
    assert_true(n_excused <= 2 * 150 * rig_seeds(150) / 200);
}

static void test_decoding_resumes_at_the_next_psb(void **state)
{
    const uint8_t no_packet[] = {0x02, 0xff};
    struct hits expected = {0};
    struct stream stream;
    struct rig rig;

    (void)state;
    rig_open(&rig, 1, WITH_FILTERS);
    stream_generate(&stream, &rig.program, rig.features, 500, &rig.rng);
    size_t size = stream.writer.bytes.count, total = 2 * size + sizeof(no_packet);
    uint8_t *packets = mem_alloc(total, 1);

    memcpy(packets, stream.writer.bytes.items, size);
    memcpy(packets + size, no_packet, sizeof(no_packet));
    memcpy(packets + total - size, stream.writer.bytes.items, size);
    struct verdict verdict = rig_decode(&rig, packets, total);

    assert_int_equal(verdict.quality, TRACE_DESYNCED);
    assert_int_equal(verdict.errors, 1);
    assert_int_equal(verdict.first_error_offset, size);
    rig_expect(&rig, &stream, &expected);
    assert_true(expected.n_touched > 0 && is_within(&expected, &rig.hits));
    rig_expect(&rig, &stream, &expected);
    assert_true(is_within(&rig.hits, &expected));
    hits_free(&expected);
    free(packets);
    stream_free(&stream);
    rig_close(&rig);
}

/* A TIP.PGE to `code`, and then a taken branch. */
static struct verdict decode_into(const char *code, size_t size, uint64_t ip)
{
    const uint64_t start = 0x1000;
    struct error err;
    struct rig rig;

    rig_open(&rig, 0, 0);
    module_id module =
        edge_table_add_module(rig.table, image_from_code("code", (const uint8_t *)code, size));
    struct writer writer = {.rng = &rig.rng};

    assert_ok(decoder_place(rig.decoder, module, start, true, &err), &err);
    assert_ok(decoder_place(rig.plain, module, start, true, &err), &err);
    writer_psb(&writer, 0);
    writer_ip(&writer, ppt_tip_pge, ip);
    writer_bit(&writer, true);
    writer_flush(&writer);
    struct verdict verdict = rig_decode(&rig, writer.bytes.items, writer.bytes.count);

    writer_free(&writer);
    rig_close(&rig);
    return verdict;
}

static void test_code_that_contradicts_the_trace(void **state)
{
    (void)state;
    assert_int_equal(decode_into("\x74\xfe", 2, 0x1000).quality, TRACE_COMPLETE);

    struct verdict verdict = decode_into("\xeb\xfe", 2, 0x1000);
    assert_int_equal(verdict.quality, TRACE_DESYNCED);
    assert_contains(verdict.first_error, "loops for ever");

    verdict = decode_into("\xe8\xfb\xff\xff\xff", 5, 0x1000);
    assert_contains(verdict.first_error, "loops for ever");

    verdict = decode_into("\x74\xfe", 2, 0x2000);
    assert_int_equal(verdict.unplaced, 1);
    assert_int_equal(verdict.first_unplaced_ip, 0x2000);

    verdict = decode_into("\x90\x90", 2, 0x1000);
    assert_in_range(verdict.first_unplaced_ip, 0x1001, 0x1002); /* the first with libipt 2.2 */

    verdict = decode_into("\xc3", 1, 0x1000); /* a compressed return with no call */
    assert_int_equal(verdict.quality, TRACE_DESYNCED);
}

/* Each MNT needs libipt. */
static void test_libipt_keeps_to_its_limit(void **state)
{
#define START PSB_BYTES "\x99\x01\x02\x23\x31\x00\x10"
#define MNT "\x02\xc3\x88\0\0\0\0\0\0\0\0"
    static const char part[] = START "\xfe" MNT "\xfe\x01";
    enum {
        N_PARTS = 1000,
        PART_SIZE = sizeof(part) - 1,
        SIZE = N_PARTS * PART_SIZE
    };
    uint8_t *packets = mem_alloc(SIZE, 1);
    struct error err;
    struct rig rig;

    (void)state;
    rig_open(&rig, 0, 0);
    module_id module = edge_table_add_module(
        rig.table, image_from_code("code", (const uint8_t *)"\x74\xfe\x0f\x05", 4));
    for (size_t i = 0; i < N_PARTS; i++)
        memcpy(packets + i * PART_SIZE, part, PART_SIZE);
    for (size_t limit = 0; limit <= 1000; limit += 1000) {
        struct decoder *decoder =
            decoder_create(rig.table, &(struct decoder_config){.libipt_limit = limit});

        assert_ok(decoder_place(decoder, module, 0x1000, true, &err), &err);
        struct verdict verdict = decoder_run(decoder, ENGINE_FAST, packets, SIZE, &rig.hits);
        assert_int_equal(verdict.quality, limit ? TRACE_DESYNCED : TRACE_COMPLETE);
        assert_in_range(verdict.unread, limit ? SIZE / 2 : 0, limit ? SIZE : 0);
        decoder_free(decoder);
    }
    free(packets);
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_cut_anywhere_invents_no_edge),
        cmocka_unit_test(test_engines_agree_on_corrupt_traces),
        cmocka_unit_test(test_decoding_resumes_at_the_next_psb),
        cmocka_unit_test(test_code_that_contradicts_the_trace),
        cmocka_unit_test(test_libipt_keeps_to_its_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

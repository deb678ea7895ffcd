/* The algorithms against published check values, and layouts against a parser of our own. */
#include <string.h>

#include "fuzz/mutate/mutate.h"
#include "layout/checksum.h"
#include "tests/support/test.h"

static void algorithms_give_the_published_values(void **state)
{
    /* For the CRCs, the "check" of each in the RevEng catalogue. */
    static const struct {
        const char *name;
        uint64_t value;
    } checks[] = {
        {"CRC-32", 0xcbf43926},        {"CRC-32C", 0xe3069283},
        {"CRC-32/JAMCRC", 0x340bc6d9}, {"CRC-32/BZIP2", 0xfc891918},
        {"CRC-32/MPEG-2", 0x0376e6e7}, {"CRC-64/XZ", 0x995dc9bbdf1939fa},
        {"CRC-16/ARC", 0xbb3d},        {"CRC-16/MODBUS", 0x4b37},
        {"CRC-16/UMTS", 0xfee8},       {"CRC-16/XMODEM", 0x31c3},
        {"CRC-16/IBM-3740", 0x29b1},   {"CRC-16/KERMIT", 0x2189},
        {"CRC-16/IBM-SDLC", 0x906e},   {"CRC-8/SMBUS", 0xf4},
        {"CRC-8/MAXIM-DOW", 0xa1},     {"Adler-32", 0x091e01de},
        {"16-bit sum", 477},           {"negated 8-bit sum", 512 - 477},
        {"8-bit xor", 0x31},           {"Internet checksum", 0xf62a},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        assert_int_equal(
            checksum_of(checksum_named(checks[i].name), (const uint8_t *)"123456789", 9),
            checks[i].value);
}

static void the_span_of_every_algorithm_is_found(void **state)
{
    enum {
        START = 21,
        END = 121
    };
    struct rng rng = {1};
    uint8_t data[160];

    (void)state;
    for (size_t i = 0; i < sizeof(data); i++)
        data[i] = (uint8_t)(1 + rng_below(&rng, 255));
    for (const struct checksum *sum = checksums; sum < checksums + checksum_count; sum++) {
        struct checksum_query query = {{data, sizeof(data)},
                                       checksum_of(sum, data + START, END - START),
                                       .covered = START,
                                       .field = END,
                                       .field_end = END + sum->width};
        struct checksum_range ranges[8];
        size_t count = checksum_find(sum, &query, ranges, COUNT_OF(ranges)), i = 0;
        while (i < count && (ranges[i].start != START || ranges[i].end != END))
            i++;
        if (i == count)
            test_fail("the span of a %s was not found", sum->name);
    }
}

/* A size and that many bytes of records. Each is a size, that many bytes, and their sum. */
static bool parses(struct bytes input)
{
    if (input.size < 2 || (size_t)(input.data[0] | input.data[1] << 8) != input.size - 2)
        return false;
    for (size_t at = 2; at < input.size;) {
        size_t size = at + 2 <= input.size ? (size_t)input.data[at] << 8 | input.data[at + 1] : 0;
        uint8_t sum = 0;
        if (at + size + 3 > input.size)
            return false;
        for (at += 2; size > 0; size--)
            sum += input.data[at++];
        if (input.data[at++] != sum)
            return false;
    }
    return true;
}

static void describe(struct input_layout *layout)
{
    uint8_t algorithm = (uint8_t)(checksum_named("8-bit sum") - checksums);

    layout_add(layout, (struct layout_field){0, 2, 20, .said = 18, .width = 2});
    for (uint32_t at = 2; at < 20; at += 6) {
        layout_add(layout, (struct layout_field){at, at + 2, at + 5, .said = 3, .width = 2,
                                                 .encoding = LAYOUT_BIG_ENDIAN});
        layout_add(layout, (struct layout_field){at + 5, at + 2, at + 5, .role = LAYOUT_CHECKSUM,
                                                 .width = 1, .algorithm = algorithm});
    }
}

#define SAMPLE                                                                                     \
    "\22\0"                                                                                        \
    "\0\3\1\2\3\6"                                                                                 \
    "\0\3\4\5\6\17"                                                                                \
    "\0\3\7\10\11\30"

static void every_edit_within_a_span_is_mended(void **state)
{
    (void)state;
    for (size_t at = 10; at <= 13; at++) {
        for (size_t removed = 0; at + removed <= 13; removed++) {
            for (size_t added = 0; added < 400; added += 133) {
                uint8_t data[512] = SAMPLE;
                struct input_layout layout = {0};
                struct mutation m = {data, 20, 1, sizeof(data), .layout = &layout};
                describe(&layout);
                mutation_resize(&m, at, removed, added);
                memset(data + at, 'x', added);
                layout_mend(&layout, (struct bytes){data, m.size}, MEND_ALL);
                assert_true(parses((struct bytes){data, m.size}));
                layout_free(&layout);
            }
        }
    }
}

static void an_overwritten_length_is_left_or_obeyed(void **state)
{
    uint8_t data[512] = SAMPLE;
    struct bytes input = {data, 20};
    struct input_layout layout = {0};

    (void)state;
    describe(&layout);
    data[9] = 200;
    layout_mend(&layout, input, MEND_ALL);
    assert_int_equal(data[9], 200);
    assert_false(layout_obey_length(&layout, &input, 216));
    assert_true(layout_obey_length(&layout, &input, 217));
    layout_mend(&layout, input, MEND_ALL);
    assert_int_equal(input.size, 217);
    assert_true(parses(input));
    layout_free(&layout);
}

/* Under the sanitizers, this also shows that no field reaches past the input. */
static void havoc_leaves_many_resized_inputs_whole(void **state)
{
    struct input_layout known = {0}, layout = {0};
    uint8_t sample[] = SAMPLE, data[600];
    static const struct dictionary no_tokens;
    struct rng rng = {1};
    unsigned n_whole[2] = {0};

    (void)state;
    describe(&known);
    for (int i = 0; i < 40000; i++) {
        struct mutation m = {
            data, 0, 1, sizeof(data), &rng, &no_tokens, {sample, 20}, .layout = &layout, known};
        mutation_load(&m, m.donor);
        layout_copy(&layout, i % 2 ? &known : &(struct input_layout){0});
        m.scope = MEND_ALL;
        mutate_havoc(&m);
        struct bytes input = {mem_copy(data, m.size), m.size};
        layout_mend(&layout, input, MEND_ALL);
        n_whole[i % 2] += input.size != 20 && parses(input);
        layout_keep_right(&layout, input);
        free(input.data);
    }
    assert_in_range(n_whole[0], 0, 20);
    assert_in_range(n_whole[1], 1000, 20000);
    layout_free(&layout);
    layout_free(&known);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(algorithms_give_the_published_values),
        cmocka_unit_test(the_span_of_every_algorithm_is_found),
        cmocka_unit_test(every_edit_within_a_span_is_mended),
        cmocka_unit_test(an_overwritten_length_is_left_or_obeyed),
        cmocka_unit_test(havoc_leaves_many_resized_inputs_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

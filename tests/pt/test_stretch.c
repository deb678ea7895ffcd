/* Streams that are cut from the middle of an event's packets must stand alone. */
#include "tests/support/test.h"
#include "trace/pt/strands.h"
#include "trace/pt/stretch.h"

#define PSB "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
#define PSBEND "\x02\x23"
#define HEADER PSB "\x99\x01" PSBEND
#define CBR "\x02\x03\x22\x00"
#define OVF "\x02\xf3"
#define TNT "\x06"
#define PGD "\x01"
/* Each is followed by an address of that many bits. */
#define PGE_16 "\x31"
#define PGE_32 "\x51"
#define PGE_48 "\x71"
#define PGE_64 "\xd1"
#define PGD_64 "\xc1"
#define TIP_16 "\x2d"
#define TIP_48 "\x6d"
#define FUP_16 "\x3d"

#define BYTES(text) ((byte_array){(uint8_t *)(text), sizeof(text) - 1, 0})

static void assert_bytes(byte_array actual, byte_array expected)
{
    assert_int_equal(actual.count, expected.count);
    assert_memory_equal(actual.items, expected.items, expected.count);
}

static void check_continuation(byte_array before, byte_array packets, byte_array expected)
{
    byte_array stream = {0};

    assert_true(stretch_continue(&stream, &before, &packets));
    assert_bytes(stream, expected);
    array_free(&stream);
}

static void a_first_address_is_completed_from_the_run_before(void **state)
{
    (void)state;
    check_continuation(
        BYTES(HEADER PGE_48 "\x01\x02\x03\x04\x05\x06" TIP_16 "\x11\x12" PGD),
        BYTES(CBR PGE_16 "\x21\x22" TNT TIP_16 "\x31\x32"),
        BYTES(HEADER CBR PGE_64 "\x21\x22\x03\x04\x05\x06\0\0" TNT TIP_16 "\x31\x32"));
    check_continuation(BYTES(HEADER PGE_48 "\x01\x02\x03\x04\x05\x06" PGD PSB PSBEND PGE_48
                                           "\x41\x42\x43\x44\x45\x46" PGD),
                       BYTES(PGE_32 "\x21\x22\x23\x24"),
                       BYTES(HEADER PGE_64 "\x21\x22\x23\x24\x45\x46\0\0"));
    check_continuation(BYTES(HEADER PGE_48 "\x01\x02\x03\x04\x05\x06" PGD PSB PSBEND),
                       BYTES(PGE_32 "\x21\x22\x23\x24"),
                       BYTES(HEADER PGE_64 "\x21\x22\x23\x24\0\0\0\0"));
}

static void after_a_psb_or_an_overflow_the_run_before_does_not_matter(void **state)
{
    byte_array before = BYTES(HEADER PGE_48 "\x01\x02\x03\x04\x05\x06" PGD);

    (void)state;
    check_continuation(before, BYTES(PSB PSBEND PGE_32 "\x21\x22\x23\x24"),
                       BYTES(HEADER PSB PSBEND PGE_64 "\x21\x22\x23\x24\0\0\0\0"));
    check_continuation(before, BYTES(OVF PGE_16 "\x21\x22"),
                       BYTES(HEADER OVF PGE_64 "\x21\x22\0\0\0\0\0\0"));
}

static void packets_without_an_address_are_passed_on_whole(void **state)
{
    byte_array stream = {0};

    (void)state;
    assert_false(stretch_continue(&stream, &BYTES(HEADER), &BYTES(CBR "\x02\xff" PGE_48 "\x01")));
    assert_bytes(stream, BYTES(HEADER CBR "\x02\xff" PGE_48 "\x01"));
    array_free(&stream);
}

#define FIRST_TURN PSB PSBEND PGE_48 "\x01\x02\x03\x04\x05\x06" TNT PGD
#define SECOND_TURN PGE_16 "\x11\x12" TIP_48 "\x21\x22\x23\x24\x25\x26" PGD
#define THIRD_TURN PGE_16 "\x31\x32" FUP_16 "\x41\x42" PGD
#define FOURTH_TURN PGE_16 "\x41\x42" TNT PGD

static void threads_and_eras_are_parted(void **state)
{
    byte_array packets = BYTES(FIRST_TURN SECOND_TURN THIRD_TURN FOURTH_TURN);
    struct chunk chunks[] = {
        {.end = sizeof(FIRST_TURN) - 1, .tid = 7},
        {.end = sizeof(FIRST_TURN) + 4, .tid = 8}, /* the buffer's interrupt came in mid-packet */
        {.end = sizeof(FIRST_TURN SECOND_TURN) - 1, .tid = 8},
        {.end = packets.count, .tid = 7, .faults_end = 1},
    };
    struct page_fault fault = {.ip = 0x262524234241, .era = 1};
    struct timeline timeline = {.chunks = {chunks, COUNT_OF(chunks), 0}, .faults = {&fault, 1, 0}};
    struct strands strands = {0};

    (void)state;
    strands_part(&strands, packets.items, packets.count, &timeline, false);
    assert_int_equal(strands.list.count, 3);
    assert_bytes(strands.list.items[0].packets,
                 BYTES(HEADER PSB PSBEND PGE_64 "\x01\x02\x03\x04\x05\x06\0\0" TNT PGD));
    assert_bytes(
        strands.list.items[1].packets,
        BYTES(HEADER PGE_64 "\x11\x12\x03\x04\x05\x06\0\0" TIP_48 "\x21\x22\x23\x24\x25\x26" PGD));
    assert_int_equal(strands.list.items[2].era, 1);
    assert_bytes(strands.list.items[2].packets,
                 BYTES(HEADER PGE_64 "\x31\x32\x23\x24\x25\x26\0\0" FUP_16 "\x41\x42" PGD PGE_64
                                     "\x41\x42\x23\x24\x25\x26\0\0" TNT PGD));
    strands_free(&strands);
}

static void generated_code_is_cut_out_as_a_filter_would(void **state)
{
    /* Enters it by a call, leaves, enters again and is interrupted; 0x2000 is generated. */
    byte_array packets = BYTES(PGE_16 "\x10\x10" TNT TIP_16 "\x00\x20" TNT TIP_16
                                      "\x08\x20" PSB FUP_16 "\x08\x20" PSBEND TIP_16
                                      "\x20\x10" TNT TIP_16 "\x00\x20" OVF FUP_16 "\x04\x20" PGD);
    struct catalogue catalogue = {0};
    struct process_space space = {0};
    byte_array stream = {0};

    (void)state;
    space_add(&space, catalogue_mapping(&catalogue, "//anon", 0x2000, 0x1000, 0));
    stretch_append_known(&stream, packets.items, (struct stretch){.end = packets.count}, &space);
    assert_bytes(stream,
                 BYTES(PGE_64 "\x10\x10\0\0\0\0\0\0" TNT PGD_64 "\x00\x20\0\0\0\0\0\0" PGE_64
                              "\x20\x10\0\0\0\0\0\0" TNT PGD_64 "\x00\x20\0\0\0\0\0\0" OVF));
    array_free(&stream);
    array_free(&space.mappings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_first_address_is_completed_from_the_run_before),
        cmocka_unit_test(after_a_psb_or_an_overflow_the_run_before_does_not_matter),
        cmocka_unit_test(packets_without_an_address_are_passed_on_whole),
        cmocka_unit_test(threads_and_eras_are_parted),
        cmocka_unit_test(generated_code_is_cut_out_as_a_filter_would),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/*
 * Any packets, on any code: no fault, and the same answer from every engine. An input is one byte
 * that chooses the machine, CODE_SIZE bytes of code, and the packets.
 */
#include <intel-pt.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "decoder/decoder.h"

#define CODE_SIZE 64
/* The first part of the code counts, and the rest, directly after it, does not. */
#define COUNTED_SIZE 48
#define START 0x1000
/* The inner loops keep this far from the end, so each trace is decoded again with padding. */
#define PADDING 80

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "not so: %s\n", what);
    abort();
}

static struct decoder *open_decoder(struct edge_table *table, uint8_t choice)
{
    /* Unknown, Broadwell, Skylake and Apollo Lake: between them they have every erratum. */
    static const uint8_t models[4] = {0, 0x3d, 0x5e, 0x5c};
    struct address_range filter = {START, START + COUNTED_SIZE};
    struct decoder_config config = {&filter, .n_filters = choice >> 2 & 1, .cpu_family = 6,
                                    .cpu_model = models[choice & 3], .plain = choice >> 3 & 1};
    struct decoder *decoder = decoder_create(table, &config);
    struct error err;

    require(decoder_place(decoder, 0, START, true, &err) == 0 &&
                decoder_place(decoder, 1, START + COUNTED_SIZE, false, &err) == 0,
            "the code can be placed");
    return decoder;
}

static void compare_engines(struct decoder *decoder, const uint8_t *packets, size_t size)
{
    struct hits expected = {0}, hits = {0};
    struct verdict reference = decoder_run(decoder, ENGINE_LIBIPT, packets, size, &expected);
    uint64_t fallbacks = decoder_fallbacks(decoder);
    struct verdict fast = decoder_run(decoder, ENGINE_FAST, packets, size, &hits);

    /* What corrupt packets mean to libipt depends on where it starts, and on its version. */
    if (decoder_fallbacks(decoder) == fallbacks && pt_library_version().minor == 0) {
        require(fast.quality == reference.quality && fast.errors == reference.errors &&
                    fast.overflows == reference.overflows && fast.skipped == reference.skipped,
                "the engines give one verdict");
        require(hits_equal(&hits, &expected), "the engines give the same counts");
    }
    hits_free(&hits);
    hits_free(&expected);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct risky_list *risky;
    struct transfer last[8];
    struct error err;

    if (size < 1 + CODE_SIZE)
        return 0;
    require(risky || risky_list_load(NULL, &risky, &err) == 0, "the built-in list loads");
    const uint8_t *code = data + 1, *packets = code + CODE_SIZE;
    size_t n_bytes = size - 1 - CODE_SIZE;
    uint8_t *padded = mem_alloc(n_bytes + PADDING, 1);
    struct edge_table *table = edge_table_create(risky);

    edge_table_add_module(table, image_from_code("counted", code, COUNTED_SIZE));
    edge_table_add_module(table,
                          image_from_code("other", code + COUNTED_SIZE, CODE_SIZE - COUNTED_SIZE));
    struct decoder *decoder = open_decoder(table, data[0]);

    compare_engines(decoder, packets, n_bytes);
    compare_engines(decoder, memcpy(padded, packets, n_bytes), n_bytes + PADDING);
    require(decoder_last_branches(decoder, packets, n_bytes, last, COUNT_OF(last)) <=
                COUNT_OF(last),
            "the last branches fit");
    decoder_free(decoder);
    edge_table_free(table);
    free(padded);
    return 0;
}

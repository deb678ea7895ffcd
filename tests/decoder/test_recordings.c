/* Traces from Intel hardware, against the edges that came with them. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "tests/decoder/recordings.h"
#include "tests/support/test.h"

#define HOLES 6
#define LIBIPT_BYTES_FOR_A_HOLE (64 << 10) /* mostly padding, if any */

static const char *path_of(const struct recording *recording, const char *file)
{
    return format("%s/%s/%s", recordings_folder(), recording->name, file);
}

static void need_recordings(void)
{
    if (access(recordings_folder(), F_OK) == 0)
        return;
    if (getenv("PTORTOISE_RECORDINGS"))
        test_fail("PTORTOISE_RECORDINGS names %s, which does not exist", recordings_folder());
    print_message("skipped: no hardware recordings in %s; set PTORTOISE_RECORDINGS\n",
                  recordings_folder());
    skip();
}

static void check_command(const struct recording *recording, const char *engine, const char *more)
{
    struct shell_result result =
        shell(PTORTOISE " decode --elf '%s' --engine %s %s '%s'", path_of(recording, "image.elf"),
              engine, more, path_of(recording, "trace.pt"));

    assert_int_equal(result.code, 0);
    if (strcmp(result.out, read_text(path_of(recording, "edges.txt"))) != 0)
        test_fail("%s, --engine %s %s: not the edges of edges.txt", recording->name, engine, more);
    assert_contains(result.err, format("verdict: %s,", trace_quality_name(recording->quality)));
    assert_contains(result.err, format("errors: 0, engine: %s\n", engine));
}

static const char *range_of(const struct recording *recording)
{
    return format("--range 0x%" PRIx64 "-0x%" PRIx64, recording->filter.start,
                  recording->filter.end);
}

static void test_libipt_engine(void **state)
{
    (void)state;
    need_recordings();
    for (size_t i = 0; i < COUNT_OF(recordings); i++)
        check_command(&recordings[i], "libipt", range_of(&recordings[i]));
}

static void test_fast_engine(void **state)
{
    (void)state;
    need_recordings();
    for (size_t i = 0; i < COUNT_OF(recordings); i++) {
        check_command(&recordings[i], "fast", range_of(&recordings[i]));
        check_command(&recordings[i], "fast", "--repeat 3 --cpu 6/94");
    }
}

static void check_holes(const struct recording *recording, const struct risky_list *risky)
{
    struct opened_recording opened = recording_open(recording, risky, LIBIPT_BYTES_FOR_A_HOLE);
    struct hits hits[2] = {0};
    struct rng rng = {1};
    unsigned n_noticed = 0;

    opened.trace.size = MIN(opened.trace.size, 200000); /* libipt is slow */
    for (int i = 0; i < HOLES; i++) {
        struct bytes holed = recording_with_hole(opened.trace, &rng);
        struct verdict verdicts[2];

        for (enum engine engine = ENGINE_FAST; engine <= ENGINE_LIBIPT; engine++) {
            hits_clear(&hits[engine]);
            verdicts[engine] =
                decoder_run(opened.decoder, engine, holed.data, holed.size, &hits[engine]);
        }
        assert_int_equal(verdicts[ENGINE_FAST].unread, 0);
        assert_int_equal(verdicts[ENGINE_FAST].errors, verdicts[ENGINE_LIBIPT].errors);
        assert_true(hits_equal(&hits[0], &hits[1]));
        n_noticed += verdicts[ENGINE_FAST].errors > 0;
        free(holed.data);
    }
    assert_true(n_noticed > 0);
    hits_free(&hits[0]);
    hits_free(&hits[1]);
    recording_close(&opened);
}

static void test_a_hole_costs_little_of_libipt_and_gives_its_edges(void **state)
{
    struct risky_list *risky = NULL;
    struct error err;

    (void)state;
    need_recordings();
    assert_ok(risky_list_load(NULL, &risky, &err), &err);
    for (size_t i = 0; i < N_USER_RECORDINGS; i++)
        check_holes(&recordings[i], risky);
    risky_list_free(risky);
}

static void check_plain_loops(const struct recording *recording, const struct risky_list *risky)
{
    struct edge_table *table = edge_table_create(risky);
    struct hits hits[2] = {0};
    struct image *image = NULL;
    struct bytes trace;
    struct error err;

    assert_ok(file_read(path_of(recording, "trace.pt"), SIZE_MAX / 2, &trace, &err), &err);
    assert_ok(image_open(path_of(recording, "image.elf"), &image, &err), &err);
    module_id module = edge_table_add_module(table, image);

    for (int plain = 0; plain < 2; plain++) {
        struct decoder *decoder = decoder_create(table, &(struct decoder_config){.plain = plain});

        assert_ok(decoder_place(decoder, module, 0, true, &err), &err);
        decoder_run(decoder, ENGINE_FAST, trace.data, trace.size, &hits[plain]);
        assert_int_equal(decoder_fallbacks(decoder), 0);
        decoder_free(decoder);
    }
    assert_true(hits[0].n_touched > 0 && hits_equal(&hits[0], &hits[1]));
    hits_free(&hits[0]);
    hits_free(&hits[1]);
    free(trace.data);
    edge_table_free(table);
}

static void test_fast_engine_without_vector_extensions(void **state)
{
    struct risky_list *risky = NULL;
    struct error err;

    (void)state;
    need_recordings();
    assert_ok(risky_list_load(NULL, &risky, &err), &err);
    for (size_t i = 0; i < COUNT_OF(recordings); i++)
        check_plain_loops(&recordings[i], risky);
    risky_list_free(risky);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_libipt_engine),
        cmocka_unit_test(test_fast_engine),
        cmocka_unit_test(test_a_hole_costs_little_of_libipt_and_gives_its_edges),
        cmocka_unit_test(test_fast_engine_without_vector_extensions),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

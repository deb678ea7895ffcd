/* The counts of repeated traces. */
#include <string.h>

#include "run/runner.h"
#include "run/trace_memo.h"
#include "tests/trace/traced.h"

#define N_TRACES 500
#define N_EDGES 20000

static const struct startup no_startup;

static struct trace_digest digest_of(const char *packets, size_t size, uint64_t layout_version)
{
    const struct layout layout = {.version = layout_version};
    const struct packet_stream stream = {(const uint8_t *)packets, size, &layout};

    return trace_digest(
        &(struct execution){.streams = &stream, .n_streams = 1, .startup = &no_startup});
}

/* A few thousand edges, which the number decides. */
static struct trace_digest make_trace(unsigned number, struct hits *hits)
{
    hits_clear(hits);
    hits_reserve(hits, N_EDGES);
    for (unsigned i = 0; i < 1000 + number * 7; i++)
        hits_add(hits, number + 3 * i, number * i + 1);
    return digest_of((const char *)&number, sizeof(number), 1);
}

static void gives_back_what_came_twice_until_newer_counts_take_its_room(void **state)
{
    struct trace_memo memo = {0};
    struct hits wanted = {0}, got = {0};
    unsigned n_kept = 0;

    (void)state;
    hits_reserve(&got, N_EDGES);
    for (unsigned number = 0; number < N_TRACES; number++) {
        struct trace_digest digest = make_trace(number, &wanted);
        for (int time = 0; time < 2; time++) {
            assert_false(trace_memo_get(&memo, digest, &got));
            trace_memo_put(&memo, digest, &wanted);
        }
        assert_true(trace_memo_get(&memo, digest, &got) && hits_equal(&wanted, &got));
    }
    for (unsigned number = 0; number < N_TRACES; number++) {
        if (!trace_memo_get(&memo, make_trace(number, &wanted), &got))
            continue;
        assert_true(hits_equal(&wanted, &got));
        n_kept++;
    }
    assert_in_range(n_kept, N_TRACES / 10, N_TRACES / 2);
    trace_memo_free(&memo);
    hits_free(&wanted);
    hits_free(&got);
}

static void the_same_packets_over_other_code_are_another_trace(void **state)
{
    (void)state;
    assert_int_equal(digest_of("packets", 7, 1).low, digest_of("packets", 7, 1).low);
    assert_int_not_equal(digest_of("packets", 7, 1).low, digest_of("packets", 7, 2).low);
    assert_int_not_equal(digest_of("packets", 7, 1).low, digest_of("packets", 8, 1).low);
}

static void a_runner_that_remembers_gives_the_counts_of_libipt(void **state)
{
    static const char *const inputs[] = {PLAIN_INPUT, "1", "other, 4567 words"};
    const struct tracer_options options = {.kind = TRACER_SOFT,
                                           .target.argv = traced_argv("pie plain @@")};
    struct runner *runner = NULL;
    struct error err;
    struct run run;

    (void)state;
    assert_ok(runner_open(&options, NULL, &runner, &err), &err);
    runner_remember_traces(runner);
    for (size_t i = 0; i < 8 * COUNT_OF(inputs); i++) {
        const char *text = inputs[i % COUNT_OF(inputs)];
        const struct bytes input = {(uint8_t *)text, strlen(text)};
        assert_ok(runner_run(runner, input, PATIENCE_MS, &run, &err), &err);
        assert_true(run.hits->n_touched > 0 && runner_decode_with_libipt(runner, &run));
    }
    runner_close(runner);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_back_what_came_twice_until_newer_counts_take_its_room),
        cmocka_unit_test(the_same_packets_over_other_code_are_another_trace),
        cmocka_unit_test(a_runner_that_remembers_gives_the_counts_of_libipt),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

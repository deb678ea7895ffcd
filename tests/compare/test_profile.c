/* The PTfuzz-equivalent profile has PTfuzz's blind spots, and nothing of ours. */
#include "fuzz/ptfuzz.h"
#include "run/runner.h"
#include "tests/support/test.h"

#define LOOPS FIXTURES "/compare/loops"

static uint32_t most_hits(const struct hits *hits)
{
    uint32_t most = 0;

    for (size_t i = 0; i < hits->n_touched; i++)
        most = MAX(most, hits->count[hits->touched[i]]);
    return most;
}

static void test_the_map_wraps_and_collides(void **state)
{
    static const struct {
        uint16_t turns;
        uint32_t seen;
        size_t n_lost;
    } cases[] = {{255, 255, 1}, {256, 2, 2}, {300, 44, 1}};
    const struct tracer_options options = {.target.argv = (char *[]){LOOPS, NULL}};
    struct ptfuzz_map *map = mem_alloc(1, sizeof(*map));
    struct risky_list *risky;
    struct runner *runner;
    struct error err;

    (void)state;
    assert_ok(risky_list_load(NULL, &risky, &err), &err);
    assert_ok(runner_open(&options, risky, &runner, &err), &err);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct run run;
        assert_ok(
            runner_run(runner, (struct bytes){(uint8_t *)&cases[i].turns, 2}, 60000, &run, &err),
            &err);
        const struct hits *folded = ptfuzz_fold(map, runner_edges(runner), run.hits);
        assert_int_equal(most_hits(run.hits), cases[i].turns);
        /* With the loop's edge gone, the most is the two jumps in their one slot. */
        assert_int_equal(most_hits(folded), cases[i].seen);
        assert_int_equal(run.hits->n_touched - folded->n_touched, cases[i].n_lost);
    }
    ptfuzz_free(map);
    runner_close(runner);
    risky_list_free(risky);
}

static int queued_for_counts_1_and_257(const char *name, const char *options)
{
    scratch_file("one/1", "\1\0", 2);
    scratch_file(format("%s-more/257", name), "\1\1", 2);
    const char *out = scratch_path(name);
    assert_int_equal(shell(PTORTOISE " fuzz -i %s -F %s-more -o %s -E 1 -t 9000 %s -- " LOOPS,
                           scratch_path("one"), out, out, options)
                         .code,
                     0);
    return shell("exit $(ls %s/default/queue | wc -l)", out).code;
}

static void test_a_campaign_sees_through_the_map(void **state)
{
    (void)state;
    assert_int_equal(queued_for_counts_1_and_257("exact", "--no-solve"), 2);
    assert_int_equal(queued_for_counts_1_and_257("hashed", "--profile ptfuzz"), 1);
}

static void test_it_spawns_and_leaves_libraries_out(void **state)
{
    const char *out = scratch_path("xml"), *seed = scratch_text("seed.xml", "<a/>");

    (void)state;
    assert_int_equal(
        shell(PTORTOISE " fuzz -i %s -o %s -E 20 --profile ptfuzz -- xmllint @@", seed, out).code,
        0);
    const char *stats = shell("tr -d ' ' <%s/default/fuzzer_stats", out).out;
    assert_contains(stats, "exec_mode:spawn\n");
    assert_contains(stats, "metric:none\n");
    assert_contains(stats, "solve_execs:0\n");
    assert_string_equal(shell("grep -c '^library' %s/default/campaign", out).out, "0\n");
    assert_contains(
        shell(PTORTOISE " fuzz -i %s -o %s --profile ptfuzz --metric bb -- cat", seed, out).err,
        "--profile ptfuzz fixes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_map_wraps_and_collides),
        cmocka_unit_test(test_a_campaign_sees_through_the_map),
        cmocka_unit_test(test_it_spawns_and_leaves_libraries_out),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

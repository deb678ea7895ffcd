/* Start-ups that make threads, translated and native. The fixture checks each thread's state. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "tests/trace/traced.h"

static const enum tracer_kind kinds[] = {TRACER_SOFT, TRACER_NONE};

static struct tracer *open_with(const char *thread, size_t index, enum exec_mode mode)
{
    unlink(scratch_path("log"));
    return traced_open(format("helpers %s @@ %s", thread, scratch_path("log")),
                       (struct tracer_options){.target.writable = scratch_writable(),
                                               .kind = kinds[index % 2],
                                               .exec_mode = mode,
                                               .for_campaign = true});
}

static size_t count_start_ups(void)
{
    return strlen(read_text(scratch_path("log")));
}

/* Says whether the process was a restored one. */
static bool assert_exits(struct tracer *tracer, const char *input, int code)
{
    struct execution run = traced_run(tracer, input, PATIENCE_MS);

    assert_int_equal(run.ending.outcome, OUTCOME_EXITED);
    assert_int_equal(run.ending.status, code);
    return run.restored;
}

static void a_thread_that_is_idle_or_gone_keeps_snapshots(void **state)
{
    static const char *const threads[] = {"waiting", "polling", "pausing", "ending"};

    (void)state;
    for (size_t i = 0; i < 2 * COUNT_OF(threads); i++) {
        struct tracer *tracer = open_with(threads[i / 2], i, EXEC_AUTO);
        for (int run = 0; run < 10; run++)
            assert_int_equal(assert_exits(tracer, format("%d", run), run), run > 0);
        assert_int_equal(count_start_ups(), 1);
        tracer_close(tracer);
    }
}

static void a_run_that_needs_the_thread_gets_it(void **state)
{
    (void)state;
    for (size_t i = 0; i < 4; i++) {
        struct tracer *tracer = open_with("waiting", i, i < 2 ? EXEC_AUTO : EXEC_FORK);
        for (int run = 0; run < 20; run++)
            assert_exits(tracer, "1", 1);
        assert_exits(tracer, "3w", 6);
        assert_exits(tracer, "4j", 4);
        struct execution crash = traced_run(tracer, "0!", PATIENCE_MS);
        assert_int_equal(crash.ending.outcome, OUTCOME_CRASHED);
        assert_int_equal(crash.ending.status, SIGABRT);
        assert_int_equal(tracer_choice(tracer)->exec_mode, i < 2 ? EXEC_SNAPSHOT : EXEC_FORK);
        for (int run = 0; run < 20; run++)
            assert_exits(tracer, "2w", 4);
        assert_int_equal(tracer_choice(tracer)->exec_mode, EXEC_FORK);
        assert_contains(tracer_choice(tracer)->why_fork, i < 2 ? "need a thread" : "");
        assert_int_equal(count_start_ups(), 1);
        tracer_close(tracer);
    }
}

static void spinning_until_the_thread_answers_is_no_hang(void **state)
{
    (void)state;
    for (size_t i = 0; i < 2; i++) {
        struct tracer *tracer = open_with("polling", i, EXEC_AUTO);
        struct execution run = traced_run(tracer, "3w", 2000);
        assert_int_equal(run.ending.outcome, OUTCOME_EXITED);
        assert_int_equal(run.ending.status, 6);
        assert_contains(tracer_choice(tracer)->why_fork, "need a thread");
        tracer_close(tracer);
    }
}

static void any_other_thread_is_made_in_each_run(void **state)
{
    static const char *const threads[] = {"piping", "asked-about"};

    (void)state;
    for (size_t i = 0; i < 2 * COUNT_OF(threads); i++) {
        struct tracer *tracer = open_with(threads[i / 2], i, EXEC_AUTO);
        for (int run = 0; run < 5; run++)
            assert_exits(tracer, "3w", 6);
        assert_int_equal(count_start_ups(), 5);
        tracer_close(tracer);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_that_is_idle_or_gone_keeps_snapshots),
        cmocka_unit_test(a_run_that_needs_the_thread_gets_it),
        cmocka_unit_test(spinning_until_the_thread_answers_is_no_hang),
        cmocka_unit_test(any_other_thread_is_made_in_each_run),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

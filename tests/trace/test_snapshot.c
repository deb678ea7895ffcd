/* The start point and snapshots, translated and native. The fixture checks its own state. */
#include <string.h>
#include <unistd.h>

#include "base/rng.h"
#include "run/runner.h"
#include "tests/trace/traced.h"

#define RUNS 400

static const enum tracer_kind kinds[] = {TRACER_SOFT, TRACER_NONE};

/* Returns how many of the runs had a restored process. */
static int run_forgetful(struct tracer_options options, int runs, size_t *start_ups)
{
    const char *log = scratch_path("log");
    struct rng rng = {1};
    int restored = 0;

    unlink(log);
    options.target.writable = scratch_writable();
    struct tracer *tracer = traced_open(format("state forgetful @@ %s", log), options);
    for (int i = 0; i < runs; i++) {
        uint64_t input = rng_next(&rng);
        struct execution run;
        struct error err;
        assert_ok(tracer_run(tracer, ((struct bytes){(uint8_t *)&input, sizeof(input)}),
                             PATIENCE_MS, &run, &err),
                  &err);
        assert_int_equal(run.ending.outcome, OUTCOME_EXITED);
        assert_int_equal(run.ending.status, (input >> 24) % 64);
        restored += run.restored;
    }
    assert_string_equal(tracer_choice(tracer)->why_fork, "");
    tracer_close(tracer);
    *start_ups = strlen(read_text(log));
    return restored;
}

static void a_restored_process_forgets_everything(void **state)
{
    size_t start_ups = 0;

    (void)state;
    for (size_t i = 0; i < 2; i++) {
        int restored = run_forgetful((struct tracer_options){.kind = kinds[i]}, RUNS, &start_ups);
        assert_in_range(restored, RUNS * 9 / 10, RUNS - 1);
        assert_int_equal(start_ups, 1);
    }
}

static void forks_pay_for_the_start_up_once_and_spawns_each_time(void **state)
{
    size_t start_ups = 0;

    (void)state;
    for (size_t i = 0; i < 2; i++) {
        struct tracer_options options = {.kind = kinds[i], .exec_mode = EXEC_FORK};
        assert_int_equal(run_forgetful(options, 20, &start_ups), 0);
        assert_int_equal(start_ups, 1);
        options.exec_mode = EXEC_SPAWN;
        assert_int_equal(run_forgetful(options, 20, &start_ups), 0);
        assert_int_equal(start_ups, 20);
    }
}

static void the_start_point_can_be_chosen(void **state)
{
    const char *address =
        shell("nm %s | sed -n 's/ t one_run$//p' | tr -d '\\n'", traced_path("state")).out;
    const char *places[] = {"main", "one_run", format("0x%s", address)};
    size_t start_ups = 0;

    (void)state;
    for (size_t i = 0; i < 6; i++) {
        struct tracer_options options = {.kind = kinds[i % 2], .start_at = places[i / 2]};
        assert_true(run_forgetful(options, 20, &start_ups) > 0);
        assert_int_equal(start_ups, i < 2 ? 20 : 1);
    }
}

static void a_rare_unusual_call_costs_one_process(void **state)
{
    (void)state;
    for (size_t i = 0; i < 2; i++) {
        struct tracer *tracer =
            traced_open("state unusual @@", (struct tracer_options){.kind = kinds[i]});
        for (int run = 0; run < 50; run++) {
            struct execution execution = traced_run(tracer, run % 10 == 9 ? "T" : "-", PATIENCE_MS);
            assert_int_equal(execution.ending.status, run % 10 == 9);
            if (run % 10 != 9)
                assert_int_equal(execution.restored, run % 10 != 0);
        }
        assert_int_equal(tracer_choice(tracer)->exec_mode, EXEC_SNAPSHOT);
        for (int run = 0; run < 50; run++)
            assert_int_equal(traced_run(tracer, "T", PATIENCE_MS).ending.status, 1);
        assert_int_equal(tracer_choice(tracer)->exec_mode, EXEC_FORK);
        assert_contains(tracer_choice(tracer)->why_fork, "system call 141");
        tracer_close(tracer);
    }
}

static void fault_handlers_and_timers_keep_snapshots(void **state)
{
    const char *const commands[] = {"pie catch @@", "pie catch-altstack @@", "pie repair @@",
                                    "pie survive @@", "state ticking @@"};

    (void)state;
    for (size_t i = 0; i < 2 * COUNT_OF(commands); i++) {
        const char *command = commands[i / 2];
        struct tracer *tracer = traced_open(command, (struct tracer_options){.kind = kinds[i % 2]});
        const char *input = strstr(command, "survive") ? CRASHING_INPUT : PLAIN_INPUT;
        for (int run = 0; run < 6; run++) {
            struct execution execution = traced_run(tracer, input, PATIENCE_MS);
            assert_int_equal(execution.ending.outcome, OUTCOME_EXITED);
            assert_int_equal(execution.ending.status, 0);
            assert_int_equal(execution.restored, run > 0);
        }
        if (strstr(command, "catch")) {
            struct execution crash = traced_run(tracer, CRASHING_INPUT, PATIENCE_MS);
            assert_true(crash.restored && crash.ending.fault);
            assert_int_equal(crash.ending.outcome, OUTCOME_CRASHED);
            assert_int_equal(traced_run(tracer, input, PATIENCE_MS).ending.outcome, OUTCOME_EXITED);
        }
        tracer_close(tracer);
    }
}

static void auto_takes_forks_where_they_are_faster(void **state)
{
    const char *command = format("state dawdling @@ %s", scratch_path("pid"));
    struct tracer *tracer =
        traced_open(command, (struct tracer_options){.kind = TRACER_NONE,
                                                     .target.writable = scratch_writable()});
    struct execution fresh;
    struct error err;

    (void)state;
    for (int i = 0; i < 200 && tracer_choice(tracer)->exec_mode == EXEC_SNAPSHOT; i++)
        if (traced_run(tracer, "", PATIENCE_MS).restored)
            assert_ok(tracer_run_fresh(tracer, (struct bytes){0}, PATIENCE_MS, &fresh, &err), &err);
    assert_contains(tracer_choice(tracer)->why_fork, "faster than snapshots");
    tracer_close(tracer);
}

/* Returns how many runs it took to be in that mode, or `most`. */
static int runs_until(struct tracer *tracer, const char *input, enum exec_mode mode, int most)
{
    int runs = 0;

    for (; runs < most && tracer_choice(tracer)->exec_mode != mode; runs++)
        traced_run(tracer, input, PATIENCE_MS);
    return runs;
}

static void snapshots_that_have_worked_for_long_are_tried_again(void **state)
{
    const struct tracer_options options = {.kind = TRACER_NONE};
    struct tracer *tracer = traced_open("state unusual @@", options);

    (void)state;
    assert_int_equal(runs_until(tracer, "-", EXEC_FORK, 1100), 1100);
    assert_in_range(runs_until(tracer, "T", EXEC_FORK, 300), 100, 200);
    assert_int_equal(runs_until(tracer, "-", EXEC_SNAPSHOT, 3000), 1024);
    assert_in_range(runs_until(tracer, "T", EXEC_FORK, 300), 1, 3);
    assert_int_equal(runs_until(tracer, "-", EXEC_SNAPSHOT, 3000), 2048);
    assert_true(traced_run(tracer, "-", PATIENCE_MS).restored);
    tracer_close(tracer);

    tracer = traced_open("state unusual @@", options);
    assert_in_range(runs_until(tracer, "T", EXEC_FORK, 300), 1, 3);
    assert_int_equal(runs_until(tracer, "-", EXEC_SNAPSHOT, 1100), 1100);
    tracer_close(tracer);
}

static void chance_is_not_held_against_snapshots(void **state)
{
    const struct tracer_options options = {.kind = TRACER_SOFT,
                                           .exec_mode = EXEC_SNAPSHOT,
                                           .target.argv = traced_argv("state salted @@")};
    const struct bytes input = {(uint8_t *)PLAIN_INPUT, sizeof(PLAIN_INPUT)};
    struct risky_list *risky = NULL;
    struct runner *runner = NULL;
    struct error err;
    struct run run;

    (void)state;
    assert_ok(risky_list_load(NULL, &risky, &err), &err);
    assert_ok(runner_open(&options, risky, &runner, &err), &err);
    for (int i = 0; i < RUNS; i++) {
        assert_ok(runner_run(runner, input, PATIENCE_MS, &run, &err), &err);
        assert_ok(runner_run(runner, input, PATIENCE_MS, &run, &err), &err);
        assert_ok(runner_rerun_fresh(runner, input, PATIENCE_MS, &run, &err), &err);
    }
    assert_string_equal(runner_choice(runner)->why_fork, "");
    runner_close(runner);
    risky_list_free(risky);
}

static void most_checks_leave_their_process_to_the_next_run(void **state)
{
    const struct tracer_options options = {.kind = TRACER_SOFT,
                                           .exec_mode = EXEC_SNAPSHOT,
                                           .target.argv = traced_argv("pie plain @@")};
    const struct bytes input = {(uint8_t *)PLAIN_INPUT, sizeof(PLAIN_INPUT)};
    struct runner *runner = NULL;
    struct error err;
    struct run run;
    int n_kept = 0;

    (void)state;
    assert_ok(runner_open(&options, NULL, &runner, &err), &err);
    for (int i = 0; i < 144; i++) {
        assert_ok(runner_run(runner, input, PATIENCE_MS, &run, &err), &err);
        n_kept += i >= 64 && run.restored;
        assert_ok(runner_run(runner, input, PATIENCE_MS, &run, &err), &err);
        assert_ok(runner_rerun_fresh(runner, input, PATIENCE_MS, &run, &err), &err);
        assert_false(run.restored);
    }
    assert_int_equal(n_kept, 70);
    runner_close(runner);
}

static struct shell_result repeat(const char *options, const char *program, const char *rest)
{
    return shell(PTORTOISE " trace --tracer soft --repeat 30 --writable %s -i %s %s -- %s %s",
                 scratch_path(""), scratch_text("input", PLAIN_INPUT), options,
                 traced_path(program), rest);
}

static void auto_steps_down_and_says_why(void **state)
{
    (void)state;
    assert_contains(repeat("", "pie", "plain @@").err, "(soft, snapshot)");
    assert_contains(repeat("", "pie", "thread @@").err,
                    "using --exec fork: the target starts threads");
    assert_contains(repeat("", "pie", "exec @@").err, "using --exec fork: the target calls exec");
    assert_contains(repeat("", "state", format("remembering @@ %s", scratch_path("pid"))).err,
                    "using --exec fork: a restored process behaves differently");
    assert_contains(repeat("", "state", "ignoring @@").err, "without touching its input");
}

static void a_check_drops_no_crash(void **state)
{
    const char *rest = format("once @@ %s", scratch_path("runs"));

    (void)state;
    assert_int_equal(repeat("--repeat 2", "state", rest).code, 2);
    assert_string_equal(read_text(scratch_path("runs")), "xxx");
}

static void a_bad_start_point_is_explained(void **state)
{
    (void)state;
    assert_contains(repeat("--start-at nothing", "pie", "plain @@").err, "has no symbol 'nothing'");
    assert_contains(repeat("--start-at 0x10", "pie", "plain @@").err, "is not in the code of");
    assert_contains(repeat("--start-at main", "launcher.sh", "plain @@").err,
                    "needs an ELF program");
    struct shell_result result = repeat("--start-at hanging", "pie", "plain @@");
    assert_int_equal(result.code, 1);
    assert_contains(result.err, "ended without reaching hanging");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_restored_process_forgets_everything),
        cmocka_unit_test(forks_pay_for_the_start_up_once_and_spawns_each_time),
        cmocka_unit_test(the_start_point_can_be_chosen),
        cmocka_unit_test(a_rare_unusual_call_costs_one_process),
        cmocka_unit_test(fault_handlers_and_timers_keep_snapshots),
        cmocka_unit_test(auto_takes_forks_where_they_are_faster),
        cmocka_unit_test(snapshots_that_have_worked_for_long_are_tried_again),
        cmocka_unit_test(chance_is_not_held_against_snapshots),
        cmocka_unit_test(most_checks_leave_their_process_to_the_next_run),
        cmocka_unit_test(auto_steps_down_and_says_why),
        cmocka_unit_test(a_check_drops_no_crash),
        cmocka_unit_test(a_bad_start_point_is_explained),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

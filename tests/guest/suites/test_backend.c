/* The pt backend on every kind of CPU that the model can play. */

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"
#include "tests/guest/suites/jobs.h"
#include "tests/guest/suites/subject.h"
#include "tests/guest/suites/tally.h"

static const char *const cpus[] = {
    "",
    "ranges=1 psb_on_enable=1",
    "ranges=4 interrupt_every=7",
    "ranges=0 psb_periods=0",
    "ranges=0 psb_periods=0 multiple_entries=0", /* Broadwell */
};

static void every_cpu_traces_calls_tasks_and_late_libraries(void **state)
{
    (void)state;
    for (size_t i = 0; i < 2 * COUNT_OF(cpus); i++) {
        model_load(cpus[i / 2]);
        struct rig *rig = rig_open(i % 2 ? THEN_WAIT : THEN_EXIT);
        assert_marks(rig_run(rig, mark_100), 100);
        assert_marks(rig_run(rig, mark_2000), 2000);
        assert_marks(rig_run(rig, mark_100), 100);
        assert_marks(rig_run_settled(rig, take_turns_with_thread), 160);
        assert_marks(rig_run(rig, take_turns_with_child), 160);
        assert_marks(rig_run_settled(rig, work_in_plugin), 0);
        assert_true(tally_run(&rig->last).in_plugin > 250);
        assert_marks(rig_run(rig, work_in_plugin), 0);
        assert_true(tally_run(&rig->last).in_plugin > 250);
        rig_close(NULL);
    }
}

static void the_layout_names_the_cpu_and_the_filters(void **state)
{
    const struct layout *layout = rig_run(rig_open(THEN_EXIT), mark_100)->streams[0].layout;

    (void)state;
    assert_int_equal(layout->cpu_family, 6);
    assert_int_equal(layout->cpu_model, 94);
    assert_int_equal(layout->cpu_stepping, 3);
    assert_int_equal(layout->n_filters, 1);
    assert_in_range(mark_address(), layout->filters[0].start, layout->filters[0].end);
}

static void runs_cross_the_end_of_the_ring(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cpus); i++) {
        model_load(cpus[i]);
        struct rig *rig = rig_open(i % 2 ? THEN_WAIT : THEN_EXIT);
        size_t total = 0;
        model_set("padding", 30);
        while (total < 2 << 20) {
            assert_marks(rig_run(rig, mark_2000), 2000);
            total += rig->last.streams[0].size;
        }
        rig_close(NULL);
    }
}

static void the_ring_grows_until_a_run_fits(void **state)
{
    struct rig *rig = rig_open(THEN_EXIT);

    (void)state;
    rig->never_serves = true;
    model_set("padding", 2048);
    for (int i = 0; i < 2; i++) {
        const struct execution *run = rig_run(rig, mark_2000);
        assert_true(run->truncated && run->worth_repeating);
    }
    assert_marks(rig_run(rig, mark_2000), 2000);
    assert_true(rig->last.streams[0].size > 8000000);
}

static void mark_2000_slowly(void)
{
    for (int i = 0; i < 100; i++) {
        mark(20);
        usleep(5000);
    }
}

/* Saved ids let the test come back; the effective ones decide what the kernel allows. */
static void become_plain_user(rlim_t memlock)
{
    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){memlock, 8 << 20}), 0);
    assert_int_equal(setresuid(PLAIN_UID, PLAIN_UID, 0), 0);
    prctl(PR_SET_DUMPABLE, 1);
}

static int become_root(void **state)
{
    rig_close(state);
    return setresuid(0, 0, 0) || setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 << 20, 8 << 20});
}

static void the_ring_shrinks_to_the_locked_memory_limit(void **state)
{
    struct pt_abilities abilities;
    struct error err;

    (void)state;
    kernel_set("perf_event_mlock_kb", "128");
    become_plain_user(64 << 10);
    assert_ok(pt_probe(1 << 20, &abilities, &err), &err);
    assert_int_equal(abilities.buffer_size, 128 << 10);
}

static void a_ring_that_cannot_grow_is_drained_during_the_run(void **state)
{
    (void)state;
    model_set("padding", 1024);
    become_plain_user(64 << 10);
    struct rig *rig = rig_open(THEN_EXIT);
    rig->never_serves = true;
    const struct execution *run = rig_run(rig, mark_2000);
    assert_true(run->truncated && !run->worth_repeating);
    assert_contains(run->why_truncated, "ulimit -l");

    /* Our turn on the CPU may come too late now and then. */
    rig->never_serves = false;
    for (int tries = 0; rig_run(rig, mark_2000_slowly)->truncated; tries++)
        assert_true(tries < 10);
    assert_marks(&rig->last, 2000);
    assert_true(rig->last.streams[0].size > 4000000);
}

static unsigned perf_events_open(void)
{
    return (unsigned)atoi(shell("ls -l /proc/%d/fd | grep -c perf_event", getpid()).out);
}

static void only_a_process_that_lives_on_keeps_its_event(void **state)
{
    (void)state;
    for (enum then then = THEN_EXIT; then <= THEN_WAIT; then++) {
        struct rig *rig = rig_open(then);
        for (int i = 0; i < 3; i++) {
            assert_marks(rig_run(rig, mark_100), 100);
            assert_int_equal(perf_events_open(), then == THEN_WAIT ? 2 : 1);
        }
        rig_close(NULL);
    }
}

static void work_between_runs_is_in_no_run(void **state)
{
    struct rig *rig = rig_open(THEN_WAIT);

    (void)state;
    assert_marks(rig_run(rig, mark_100), 100);
    subject_do(&rig->subject, mark_2000, THEN_WAIT);
    assert_marks(rig_run(rig, mark_100), 100);
}

static void a_successor_of_a_long_lived_process_is_traced(void **state)
{
    struct rig *rig = rig_open(THEN_WAIT);

    (void)state;
    assert_marks(rig_run_settled(rig, work_in_plugin), 0);
    subject_end(&rig->subject);
    rig->subject = subject_start();
    assert_marks(rig_run(rig, mark_100), 100);
    assert_marks(rig_run(rig, work_in_plugin), 0);
    assert_true(tally_run(&rig->last).in_plugin > 250);
}

static void vmx_in_mid_campaign_damages_runs_until_it_is_off(void **state)
{
    struct rig *rig = rig_open(THEN_WAIT);

    (void)state;
    assert_marks(rig_run(rig, mark_100), 100);
    model_set("vmx", 1);
    assert_true(rig_run(rig, mark_100)->truncated);
    assert_contains(rig->last.why_truncated, "virtual machine");
    model_set("vmx", 0);
    assert_marks(rig_run(rig, mark_100), 100);
}

static void a_run_with_no_packets_never_looks_whole(void **state)
{
    struct rig *rig = rig_open(THEN_WAIT);

    (void)state;
    assert_marks(rig_run(rig, mark_100), 100);
    model_set("silent", 1);
    for (int i = 0; i < 2; i++)
        assert_true(rig_run(rig, mark_100)->truncated);
    model_set("silent", 0);
    assert_marks(rig_run(rig, mark_100), 100);
}

/* On CPU 0 the kernel goes on tracing once a full ring has room again. */
static void a_capture_ends_at_its_first_loss(void **state)
{
    (void)state;
    move_to_cpu(OTHER_CPU);
    struct rig *rig = rig_open(THEN_EXIT);
    const struct backend_ops *ops = rig->backend->ops;
    struct execution run = {.ending.outcome = OUTCOME_TIMED_OUT};
    struct error err;

    model_set("padding", 512);
    assert_ok(ops->attach(rig->backend, rig->subject.pid, &err), &err);
    subject_do(&rig->subject, mark_2000, THEN_WAIT);
    assert_ok(ops->serve(rig->backend, &err), &err);
    subject_do(&rig->subject, mark_2000, THEN_WAIT);
    assert_ok(ops->collect(rig->backend, &run, &err), &err);

    struct tally tally = tally_run(&run);
    assert_true(run.truncated && !run.worth_repeating);
    assert_in_range(tally.size, 1 << 19, 1 << 20);
    assert_int_equal(tally.errors, 0);
}

static void a_second_tracer_can_be_open_beside_the_first(void **state)
{
    static const struct selection all = {0};
    struct rig *first = rig_open(THEN_WAIT),
               second = {.subject = subject_start(), .then = THEN_WAIT};
    struct error err;

    (void)state;
    assert_ok(pt_backend_create(&all, NULL, &second.backend, &err), &err);
    assert_ok(second.backend->ops->loaded(second.backend, second.subject.pid, &err), &err);
    for (int i = 0; i < 2; i++) {
        assert_marks(rig_run(&second, mark_100), 100);
        assert_marks(rig_run(first, mark_100), 100);
    }
    second.backend->ops->destroy(second.backend);
    subject_end(&second.subject);
}

static void the_target_follows_a_fuzzer_that_the_scheduler_has_moved(void **state)
{
    struct rig *rig = rig_open(THEN_WAIT);
    cpu_set_t allowed;

    (void)state;
    assert_marks(rig_run(rig, mark_100), 100);
    move_to_cpu(OTHER_CPU);
    sleep(1);
    assert_marks(rig_run(rig, mark_100), 100);
    assert_int_equal(sched_getaffinity(rig->subject.pid, sizeof(allowed), &allowed), 0);
    assert_true(CPU_COUNT(&allowed) == 1 && CPU_ISSET(OTHER_CPU, &allowed));
}

static void an_old_kernel_filters_by_file_until_a_library_comes_late(void **state)
{
    (void)state;
    model_set("no_address_filters", 1);
    struct rig *rig = rig_open(THEN_EXIT);

    assert_marks(rig_run(rig, mark_100), 100);
    assert_marks(rig_run(rig, work_in_libc), 0);
    assert_int_equal(tally_run(&rig->last).in_libc, 0);
    assert_marks(rig_run_settled(rig, work_in_plugin), 0);
    assert_true(tally_run(&rig->last).in_plugin > 250);
}

static void mark_and_exec(void)
{
    mark(100);
    execl(FIXTURES "/traced/pie", "pie", "plain", "/dev/null", NULL);
}

static void libc_stays_filtered_out_after_exec(void **state)
{
    struct rig *rig = rig_open(THEN_EXIT);

    (void)state;
    assert_marks(rig_run_settled(rig, mark_and_exec), 100);
    assert_int_equal(rig->last.streams[0].layout->n_filters, 1);
    assert_int_equal(tally_run(&rig->last).in_libc, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(every_cpu_traces_calls_tasks_and_late_libraries),
        rig_test(the_layout_names_the_cpu_and_the_filters),
        rig_test(runs_cross_the_end_of_the_ring),
        rig_test(the_ring_grows_until_a_run_fits),
        cmocka_unit_test_setup_teardown(the_ring_shrinks_to_the_locked_memory_limit, guest_reset,
                                        become_root),
        cmocka_unit_test_setup_teardown(a_ring_that_cannot_grow_is_drained_during_the_run,
                                        guest_reset, become_root),
        rig_test(only_a_process_that_lives_on_keeps_its_event),
        rig_test(work_between_runs_is_in_no_run),
        rig_test(a_successor_of_a_long_lived_process_is_traced),
        rig_test(vmx_in_mid_campaign_damages_runs_until_it_is_off),
        rig_test(a_run_with_no_packets_never_looks_whole),
        rig_test(a_capture_ends_at_its_first_loss),
        rig_test(a_second_tracer_can_be_open_beside_the_first),
        rig_test(the_target_follows_a_fuzzer_that_the_scheduler_has_moved),
        rig_test(an_old_kernel_filters_by_file_until_a_library_comes_late),
        rig_test(libc_stays_filtered_out_after_exec),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

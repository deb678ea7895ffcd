/*
 * How runs end and what they leave behind, translated and native. The native way of running, with
 * no packets, is the one that the pt tracer uses.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "target/inject.h"
#include "tests/trace/traced.h"
#include "trace/process.h"

#define WAYS 6

static struct tracer_options way(int index)
{
    return (struct tracer_options){.kind = index % 2 ? TRACER_NONE : TRACER_SOFT,
                                   .exec_mode = EXEC_SNAPSHOT + index / 2};
}

static void require_ending(struct tracer *tracer, const char *what, const char *input,
                           enum outcome outcome, int status)
{
    struct ending ending =
        traced_run(tracer, input, outcome == OUTCOME_TIMED_OUT ? 100 : PATIENCE_MS).ending;
    const struct tracer_choice *choice = tracer_choice(tracer);

    if (ending.outcome != outcome || ending.status != status)
        test_fail("%s on '%s' (%s, %s): outcome %d with %d, not %d with %d", what, input,
                  tracer_kind_name(choice->kind), exec_mode_name(choice->exec_mode), ending.outcome,
                  ending.status, outcome, status);
}

static void require_crash_is_seen(const char *command, struct tracer_options options)
{
    struct tracer *tracer = traced_open(command, options);

    for (int round = 0; round < 2; round++) {
        require_ending(tracer, command, PLAIN_INPUT, OUTCOME_EXITED, 0);
        require_ending(tracer, command, PLAIN_INPUT, OUTCOME_EXITED, 0);
        require_ending(tracer, command, CRASHING_INPUT, OUTCOME_CRASHED, SIGSEGV);
    }
    tracer_close(tracer);
}

static void a_crash_is_seen_wherever_it_happens(void **state)
{
    const char *const commands[] = {
        "pie plain @@",
        "non-pie plain",
        "static plain @@",
        "static-pie plain",
        "linked plain @@",
        "pie thread @@",
        "pie fork @@",
        "pie handler @@",
        "pie callback @@",
        "pie siglongjmp @@",
        "pie repair @@",
        "pie catch @@",
        "pie catch-altstack @@",
        "pie fork-blocked @@",
        "pie catch-unblock @@",
        "pie catch-exec @@",
        "pie wait @@",
        "pie flags",
        format("pie rename @@ %s", scratch_path("output")),
        "pie exec @@",
        "pie spawn @@",
        "pie close @@",
        "pie chdir @@",
        "pie delete @@",
        "pie litter @@",
        "exceptions throw @@",
        "launcher.sh plain @@",
        "machine vectors @@",
        "machine generated @@",
        format("plugins dlopen @@ %s", traced_path("liba-b.so")),
    };

    (void)state;
    for (size_t i = 0; i < sizeof(commands) / sizeof(commands[0]); i++)
        for (int index = 0; index < WAYS; index++)
            require_crash_is_seen(commands[i], way(index));
}

static void the_input_can_have_an_extension_or_a_fixed_path(void **state)
{
    const char *path = scratch_path("fixed.png");

    (void)state;
    for (int index = 0; index < WAYS; index++) {
        struct tracer_options options = way(index);
        options.target.input_extension = "png";
        require_crash_is_seen("pie extension @@", options);
        options.target.input_path = path;
        require_crash_is_seen(format("pie delete %s", path), options);
    }
}

static void require_always(const char *command, const char *input, enum outcome outcome, int status)
{
    for (int index = 0; index < WAYS; index++) {
        struct tracer *tracer = traced_open(command, way(index));
        require_ending(tracer, command, input, outcome, status);
        require_ending(tracer, command, input, outcome, status);
        tracer_close(tracer);
    }
}

static void a_campaign_copes_with_a_symbol_that_nothing_defines(void **state)
{
    struct tracer_options options = {.kind = TRACER_SOFT, .for_campaign = true};

    (void)state;
    require_crash_is_seen(format("plugins dlopen @@ %s", traced_path("liblazy.so")), options);
    setenv("AFL_PRELOAD", traced_path("liblazy.so"), 1);
    require_crash_is_seen("pie plain @@", options);
    unsetenv("AFL_PRELOAD");
}

static void a_plain_user_can_remove_closed_folders(void **state)
{
    char folder[] = "/tmp/ptortoise-closed-XXXXXX";
    int status = -1;
    pid_t child = fork();

    (void)state;
    if (child == 0) {
        bool failed = (getuid() == 0 && setuid(65534)) || !mkdtemp(folder) || chdir(folder) ||
                      mkdir("a", 0700) || mkdir("a/b", 0700) || mkdir("a/b/c", 0) ||
                      chmod("a/b", 0500) || chmod("a", 0);
        _exit(failed || file_remove_tree(folder) || access(folder, F_OK) == 0);
    }
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

static void rust_and_go_crash_too(void **state)
{
    (void)state;
    for (int index = 0; index < WAYS; index++)
        require_crash_is_seen("parser-rust @@", way(index));
    require_always("parser-go @@", PLAIN_INPUT, OUTCOME_EXITED, 0);
    require_always("parser-go @@", CRASHING_INPUT, OUTCOME_CRASHED, SIGABRT);
}

static void a_handled_fault_is_no_crash(void **state)
{
    (void)state;
    require_always("pie survive @@", CRASHING_INPUT, OUTCOME_EXITED, 0);
}

static void a_child_may_abort_or_exhaust_its_stack(void **state)
{
    (void)state;
    require_always("pie child-abort @@", "", OUTCOME_CRASHED, SIGABRT);
    require_always("pie child-overflow @@", "", OUTCOME_CRASHED, SIGSEGV);
}

static void hangs_and_floods_time_out(void **state)
{
    (void)state;
    require_always("pie hang @@", PLAIN_INPUT, OUTCOME_TIMED_OUT, 0);
    require_always("pie flood @@", PLAIN_INPUT, OUTCOME_TIMED_OUT, 0);
}

static void an_endless_trace_is_cut_and_spoils_nothing(void **state)
{
    struct tracer *tracer = traced_open("pie spin @@", way(0));
    struct execution run = {0};

    (void)state;
    for (unsigned timeout_ms = 500; !run.truncated && timeout_ms < PATIENCE_MS; timeout_ms *= 2)
        run = traced_run(tracer, PLAIN_INPUT, timeout_ms);
    assert_true(run.truncated);
    assert_int_equal(run.ending.outcome, OUTCOME_TIMED_OUT);
    run = traced_run(tracer, CRASHING_INPUT, PATIENCE_MS);
    assert_false(run.truncated);
    assert_in_range(run.streams[0].size, 1, 1000);
    tracer_close(tracer);

    tracer = traced_open("pie spin-blocked @@", way(0));
    assert_int_equal(traced_run(tracer, PLAIN_INPUT, PATIENCE_MS).ending.outcome,
                     OUTCOME_TIMED_OUT);
    tracer_close(tracer);
}

static void the_memory_limit_holds_and_spares_the_tracer(void **state)
{
    (void)state;
    for (int index = 0; index < 2 * WAYS; index++) {
        struct tracer_options options = way(index / 2);
        options.target.memory_limit_mb = index % 2 ? 50 : 0;
        struct tracer *tracer = traced_open("pie allocate @@", options);
        for (int round = 0; round < 3; round++)
            require_ending(tracer, "allocate", PLAIN_INPUT, OUTCOME_EXITED, index % 2);
        assert_int_equal(tracer_choice(tracer)->exec_mode, options.exec_mode);
        tracer_close(tracer);
    }
}

static void signals_may_strike_anywhere(void **state)
{
    (void)state;
    require_always("machine ticks @@", PLAIN_INPUT, OUTCOME_EXITED, 0);
}

static void transactions_abort_and_rseq_is_refused(void **state)
{
    (void)state;
    setenv("FIXTURE_ASSUME_RTM", "1", 1);
    require_crash_is_seen("machine xbegin @@", way(0));
    require_crash_is_seen("machine rseq @@", way(0));
    unsetenv("FIXTURE_ASSUME_RTM");
}

/* The order to kill a run may reach the supervisor when that run is long over. */
static void a_late_kill_spares_the_next_run(void **state)
{
    static const struct backend_ops no_steps;
    struct backend backend = {.ops = &no_steps};
    struct supervisor supervisor = {.launch.target.argv = traced_argv("/usr/bin/sleep 0.05"),
                                    .state_size = sizeof(struct injection)};
    struct process process = {.backend = &backend, .supervisor = &supervisor, .forks = true};
    struct execution run;
    struct error err;

    (void)state;
    assert_ok(supervisor_open(&supervisor, &err), &err);
    assert_ok(process_start(&process, &err), &err);
    pid_t parent =
        (pid_t)strtol(shell("cut -d ' ' -f 4 /proc/%d/stat", process.root).out, NULL, 10);
    for (int round = 0; round < 5; round++) {
        supervisor_kill(process.supervisor, false);
        kill(parent, SIGSTOP);
        pid_t waker = fork();
        if (waker == 0)
            _exit(usleep(10000) || kill(parent, SIGCONT));
        assert_ok(process_run(&process, false, PATIENCE_MS, &run, &err), &err);
        waitpid(waker, NULL, 0);
        assert_int_equal(run.ending.outcome, OUTCOME_EXITED);
    }
    supervisor_close(&supervisor);
}

static useconds_t delay_after_detach_us;

/* Stands in for libc's, to hold up the supervisor as a busy machine may. */
long ptrace(enum __ptrace_request request, ...)
{
    long (*real)(enum __ptrace_request, ...) = dlsym(RTLD_NEXT, "ptrace");
    va_list list;

    va_start(list, request);
    pid_t pid = va_arg(list, pid_t);
    void *address = va_arg(list, void *), *data = va_arg(list, void *);
    va_end(list);
    long result = real(request, pid, address, data);
    if (request == PTRACE_DETACH && delay_after_detach_us)
        usleep(delay_after_detach_us);
    return result;
}

static void an_exec_is_followed_however_slow_the_supervisor(void **state)
{
    (void)state;
    delay_after_detach_us = 100000;
    for (int index = 0; index < WAYS; index++) {
        struct tracer *tracer = traced_open("pie exec @@", way(index));
        require_ending(tracer, "exec", CRASHING_INPUT, OUTCOME_CRASHED, SIGSEGV);
        tracer_close(tracer);
    }
    delay_after_detach_us = 0;
}

static void a_supervisor_that_started_nothing_has_no_run_to_end(void **state)
{
    struct supervisor supervisor = {.launch.target.argv = traced_argv("/usr/bin/true")};
    struct error err;

    (void)state;
    assert_ok(supervisor_open(&supervisor, &err), &err);
    assert_non_null(supervisor_prepare(&supervisor, &err));
    alarm(PATIENCE_MS / 1000);
    supervisor_end_run(&supervisor, true);
    alarm(0);
    assert_false(supervisor.news->root_ended);
    supervisor_close(&supervisor);
}

static long host_waits(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* It makes a thousand calls through its PLT. */
static void branches_between_mappings_do_not_call_on_the_host(void **state)
{
    struct tracer *tracer = traced_open("split close @@", way(0));

    (void)state;
    traced_run(tracer, PLAIN_INPUT, PATIENCE_MS);
    long before = host_waits();
    traced_run(tracer, PLAIN_INPUT, PATIENCE_MS);
    assert_in_range(host_waits() - before, 0, 300);
    tracer_close(tracer);
}

static void a_full_cache_is_emptied(void **state)
{
    struct tracer *tracer = traced_open("machine mappings @@", way(0));
    struct execution run = traced_run(tracer, "M", PATIENCE_MS);

    (void)state;
    assert_int_equal(run.ending.outcome, OUTCOME_EXITED);
    assert_int_equal(run.ending.status, 0);
    assert_true(run.truncated && run.worth_repeating);
    run = traced_run(tracer, PLAIN_INPUT, PATIENCE_MS);
    assert_false(run.truncated);
    assert_in_range(run.streams[0].layout->n_mappings, 1, 10);
    tracer_close(tracer);
}

static void threads_before_the_entry_point_need_spawning(void **state)
{
    struct tracer *tracer = NULL;
    struct error err;

    (void)state;
    for (int index = 0; index < 4; index++) {
        setenv("AFL_PRELOAD", traced_path(index < 2 ? "libearly.so" : "libhelper.so"), 1);
        struct tracer_options options = {.kind = way(index).kind};
        require_crash_is_seen("pie plain @@", options);
        tracer = traced_open("pie plain @@", options);
        assert_int_equal(tracer_choice(tracer)->exec_mode, EXEC_SPAWN);
        assert_contains(tracer_choice(tracer)->why_spawn, "has threads");
        tracer_close(tracer);

        options.exec_mode = EXEC_FORK;
        options.target.argv = traced_argv("pie plain @@");
        assert_int_equal(tracer_open(&options, &tracer, &err), -1);
        assert_contains(err.remedy, "--exec spawn");
    }
    unsetenv("AFL_PRELOAD");
}

static void wild_writes_spoil_no_later_run(void **state)
{
    (void)state;
    for (int index = 0; index < WAYS; index++) {
        struct tracer *tracer = traced_open("machine wild @@", way(index));
        traced_run(tracer, PLAIN_INPUT, PATIENCE_MS);
        struct execution first = traced_run(tracer, PLAIN_INPUT, PATIENCE_MS);
        size_t size = first.n_streams ? first.streams[0].size : 0;
        for (int round = 0; round < 3; round++) {
            traced_run(tracer, "W", 300);
            struct execution later = traced_run(tracer, PLAIN_INPUT, PATIENCE_MS);
            assert_int_equal(later.ending.outcome, OUTCOME_EXITED);
            assert_int_equal(later.ending.status, 0);
            assert_int_equal(later.n_streams, first.n_streams);
            assert_int_equal(later.n_streams ? later.streams[0].size : 0, size);
        }
        tracer_close(tracer);
    }
}

/* The processes whose command line holds `mark`, and the oldest of them. */
static int count_marked(const char *mark, pid_t *oldest)
{
    DIR *processes = opendir("/proc");
    int count = 0;

    assert_non_null(processes);
    for (struct dirent *entry; (entry = readdir(processes));) {
        char path[300];
        struct bytes line;
        struct error gone;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        snprintf(path, sizeof(path), "/proc/%s/cmdline", entry->d_name);
        if (pid <= 0 || file_read(path, 1 << 20, &line, &gone))
            continue;
        if (memmem(line.data, line.size, mark, strlen(mark)) && count++ == 0 && oldest)
            *oldest = pid;
        free(line.data);
    }
    closedir(processes);
    return count;
}

static void no_process_outlives_its_run(void **state)
{
    const char *mark = scratch_path("daemon-mark");

    (void)state;
    for (int index = 0; index < WAYS; index++) {
        struct tracer *tracer = traced_open(format("pie daemon @@ %s", mark), way(index));
        for (int round = 0; round < 3; round++)
            require_ending(tracer, "daemon", PLAIN_INPUT, OUTCOME_EXITED, 0);
        assert_int_equal(count_marked(mark, NULL), way(index).exec_mode != EXEC_SPAWN);
        tracer_close(tracer);
        assert_int_equal(count_marked(mark, NULL), 0);
    }
}

static void await_count(const char *mark, int wanted)
{
    for (int waited_ms = 0; count_marked(mark, NULL) != wanted; waited_ms += 10) {
        assert_true(waited_ms < PATIENCE_MS);
        usleep(10000);
    }
}

static void no_process_outlives_our_own_death(void **state)
{
    const char *mark = scratch_path("death-mark");

    (void)state;
    for (int index = 0; index < 4; index++) {
        pid_t host = fork();
        if (host == 0) {
            traced_run(traced_open(format("pie hang @@ %s", mark), way(index)), "", PATIENCE_MS);
            _exit(0);
        }
        await_count(mark, 2);
        kill(host, SIGKILL);
        waitpid(host, NULL, 0);
        await_count(mark, 0);
    }
}

static void a_dead_fork_server_is_restarted(void **state)
{
    const char *mark = scratch_path("server-mark");

    (void)state;
    for (int index = 0; index < 4; index++) {
        struct tracer *tracer = traced_open(format("pie plain @@ %s", mark), way(index));
        for (int round = 0; round < 3; round++) {
            pid_t server = 0;
            require_ending(tracer, "restart", PLAIN_INPUT, OUTCOME_EXITED, 0);
            assert_true(count_marked(mark, &server) > 0);
            kill(server, SIGKILL);
            await_count(mark, 0);
        }
        require_ending(tracer, "restart", CRASHING_INPUT, OUTCOME_CRASHED, SIGSEGV);
        tracer_close(tracer);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_is_seen_wherever_it_happens),
        cmocka_unit_test(the_input_can_have_an_extension_or_a_fixed_path),
        cmocka_unit_test(a_campaign_copes_with_a_symbol_that_nothing_defines),
        cmocka_unit_test(a_plain_user_can_remove_closed_folders),
        cmocka_unit_test(rust_and_go_crash_too),
        cmocka_unit_test(a_handled_fault_is_no_crash),
        cmocka_unit_test(a_child_may_abort_or_exhaust_its_stack),
        cmocka_unit_test(hangs_and_floods_time_out),
        cmocka_unit_test(an_endless_trace_is_cut_and_spoils_nothing),
        cmocka_unit_test(the_memory_limit_holds_and_spares_the_tracer),
        cmocka_unit_test(signals_may_strike_anywhere),
        cmocka_unit_test(transactions_abort_and_rseq_is_refused),
        cmocka_unit_test(branches_between_mappings_do_not_call_on_the_host),
        cmocka_unit_test(a_late_kill_spares_the_next_run),
        cmocka_unit_test(an_exec_is_followed_however_slow_the_supervisor),
        cmocka_unit_test(a_supervisor_that_started_nothing_has_no_run_to_end),
        cmocka_unit_test(a_full_cache_is_emptied),
        cmocka_unit_test(threads_before_the_entry_point_need_spawning),
        cmocka_unit_test(wild_writes_spoil_no_later_run),
        cmocka_unit_test(no_process_outlives_its_run),
        cmocka_unit_test(no_process_outlives_our_own_death),
        cmocka_unit_test(a_dead_fork_server_is_restarted),
    };

    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

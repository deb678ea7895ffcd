#include "tests/guest/suites/subject.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SERVE_INTERVAL_MS 10
#define MOST_REPEATS 5

struct order {
    job *work;
    enum then then;
};

static struct rig the_rig;

static _Noreturn void serve(int orders, int answers)
{
    struct order order;

    /* A plain user may trace no process that could become root again. */
    if (setresuid(getuid(), getuid(), getuid()) || prctl(PR_SET_DUMPABLE, 1))
        _exit(1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGSEGV, SIG_DFL);
    while (write(answers, "", 1) == 1 && read(orders, &order, sizeof(order)) == sizeof(order)) {
        order.work();
        if (order.then == THEN_EXIT)
            break;
    }
    _exit(0);
}

struct subject subject_start(void)
{
    int orders[2], answers[2];

    if (pipe(orders) || pipe(answers))
        test_fail("cannot create pipes");
    pid_t pid = fork();
    if (pid == 0)
        serve(orders[0], answers[1]);
    close(orders[0]);
    close(answers[1]);

    struct subject subject = {pid, orders[1], answers[0]};
    assert_true(subject_await(&subject, -1));
    return subject;
}

void subject_order(const struct subject *subject, job *work, enum then then)
{
    struct order order = {work, then};

    assert_int_equal(write(subject->orders, &order, sizeof(order)), sizeof(order));
}

bool subject_await(const struct subject *subject, int timeout_ms)
{
    struct pollfd answers = {.fd = subject->answers, .events = POLLIN};
    siginfo_t info;
    char answer = 0;

    if (poll(&answers, 1, timeout_ms) != 1)
        return false;
    if (read(subject->answers, &answer, 1) == 0)
        waitid(P_PID, (id_t)subject->pid, &info, WEXITED | WNOWAIT);
    return true;
}

void subject_do(const struct subject *subject, job *work, enum then then)
{
    subject_order(subject, work, then);
    assert_true(subject_await(subject, -1));
}

void subject_end(const struct subject *subject)
{
    kill(subject->pid, SIGKILL);
    waitpid(subject->pid, NULL, 0);
    close(subject->orders);
    close(subject->answers);
}

__attribute__((noinline)) static void marked(void)
{
    __asm__ volatile("nop");
}

__attribute__((noinline)) void mark(unsigned times)
{
    job *volatile function = marked;

    for (unsigned i = 0; i < times; i++)
        function();
}

uint64_t mark_address(void)
{
    return (uintptr_t)marked;
}

struct rig *rig_open(enum then then)
{
    static const char *names[] = {NULL, "libplugin.so"};
    static const struct selection selection = {names, 2};
    struct rig *rig = &the_rig;
    struct error err;

    names[0] = program_invocation_short_name;
    *rig = (struct rig){.subject = subject_start(), .then = then};
    assert_ok(pt_backend_create(&selection, NULL, &rig->backend, &err), &err);
    assert_ok(rig->backend->ops->loaded(rig->backend, rig->subject.pid, &err), &err);
    return rig;
}

int rig_close(void **state)
{
    (void)state;
    if (the_rig.backend)
        the_rig.backend->ops->destroy(the_rig.backend);
    if (the_rig.subject.pid)
        subject_end(&the_rig.subject);
    the_rig = (struct rig){0};
    return 0;
}

const struct execution *rig_run(struct rig *rig, job *work)
{
    struct subject subject = rig->then == THEN_WAIT ? rig->subject : subject_start();
    const struct backend_ops *ops = rig->backend->ops;
    struct error err;

    assert_ok(ops->attach(rig->backend, subject.pid, &err), &err);
    subject_order(&subject, work, rig->then);
    while (!subject_await(&subject, rig->never_serves ? -1 : SERVE_INTERVAL_MS))
        assert_ok(ops->serve(rig->backend, &err), &err);
    if (rig->then == THEN_EXIT)
        subject_end(&subject);
    rig->last = (struct execution){0};
    assert_ok(ops->collect(rig->backend, &rig->last, &err), &err);
    return &rig->last;
}

const struct execution *rig_run_settled(struct rig *rig, job *work)
{
    for (unsigned repeats = 0; rig_run(rig, work)->worth_repeating; repeats++)
        assert_true(repeats < MOST_REPEATS);
    return &rig->last;
}

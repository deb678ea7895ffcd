/*
 * Runs a second on one input and one core, decoding included, against an untraced fork server and
 * AFL++. The contenders take turns, so that a ratio compares neighbours in time.
 *
 * usage: execution FORK_SERVER.so INPUTS
 * AFL_QEMU names a built AFL++ folder, with afl-showmap and afl-qemu-trace. XMLLINT_PLAIN and
 * XMLLINT_AFL name two builds of xmllint from one source: by clang and by afl-clang-fast.
 */
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/affinity.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "run/runner.h"
#include "tests/bench/fork_server.h"
#include "tests/bench/ratios.h"

#define ROUNDS 9
#define TURN_US 250000
#define TIMEOUT_MS 10000
/* Past the runs in which a snapshot is checked most often, as a campaign soon is. */
#define WARM_UP_RUNS 300
/* afl-showmap is timed on many copies of the input and on few; the difference has no start-up. */
#define FEW_COPIES 20
#define MANY_COPIES 420

enum contender {
    UNTRACED,
    FORK,
    SNAPSHOT,
    AFL,
    CONTENDER_COUNT
};

struct program {
    char *program, *option;
    const char *input_name;
    const char *afl_command; /* up to the program's name; NULL if there is none */
};

struct bench {
    const char *shim, *inputs;
    char *scratch, *input_path;
    struct risky_list *risky;
    struct bytes input;
    int input_fd, request_fd, status_fd;
    pid_t server;
    struct runner *runners[CONTENDER_COUNT];
    double rates[CONTENDER_COUNT][ROUNDS];
};

static int start_server(struct bench *bench, const struct program *target, struct error *err)
{
    int requests[2], statuses[2];

    if (pipe2(requests, O_CLOEXEC) || pipe2(statuses, O_CLOEXEC))
        return error_errno(err, "cannot make a pipe");
    bench->server = fork();
    if (bench->server == 0) {
        int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
        dup2(null, STDOUT_FILENO);
        dup2(null, STDERR_FILENO);
        dup2(requests[0], REQUEST_FD);
        dup2(statuses[1], STATUS_FD);
        setenv("LD_PRELOAD", bench->shim, 1);
        setenv("LD_BIND_NOW", "1", 1);
        execlp(target->program, target->program, target->option, bench->input_path, NULL);
        _exit(127);
    }
    close(requests[0]);
    close(statuses[1]);
    bench->request_fd = requests[1];
    bench->status_fd = statuses[0];
    return 0;
}

static int run_once(struct bench *bench, enum contender who, struct error *err)
{
    struct run run;
    int status = -1;

    if (who == UNTRACED) {
        if (pwrite(bench->input_fd, bench->input.data, bench->input.size, 0) < 0 ||
            write(bench->request_fd, "", 1) != 1 ||
            read(bench->status_fd, &status, sizeof(status)) <= 0 || status != 0)
            return error_set(err, "a run of the untraced fork server failed");
        return 0;
    }
    if (runner_run(bench->runners[who], bench->input, TIMEOUT_MS, &run, err))
        return -1;
    if (run.ending.outcome != OUTCOME_EXITED || run.ending.status != 0 ||
        run.quality != TRACE_COMPLETE || run.hits->n_touched == 0)
        return error_set(err, "a traced run failed, or showed no edges");
    return 0;
}

static int time_showmap(const struct bench *bench, const struct program *target, const char *copies,
                        double *seconds, struct error *err)
{
    char *command = mem_printf("cd '%s' && AFL_QUIET=1 %s %s @@ >log 2>&1 && test -s map",
                               bench->scratch, target->afl_command, target->option);
    uint64_t start_us = clock_now_us();

    setenv("COPIES", copies, 1);
    int status = system(command); /* NOLINT(cert-env33-c) */
    *seconds = (double)(clock_now_us() - start_us) / 1e6;
    if (status != 0)
        error_set(err, "this failed: %s", command);
    free(command);
    return status == 0 ? 0 : -1;
}

static int take_turn(struct bench *bench, const struct program *target, enum contender who,
                     double *rate, struct error *err)
{
    uint64_t start_us = clock_now_us(), runs = 0;
    double few = 0, many = 0;

    if (who == AFL) {
        if (time_showmap(bench, target, "few", &few, err) ||
            time_showmap(bench, target, "many", &many, err))
            return -1;
        *rate = (MANY_COPIES - FEW_COPIES) / (many - few);
        return 0;
    }
    for (; clock_now_us() - start_us < TURN_US; runs++)
        if (run_once(bench, who, err))
            return -1;
    *rate = (double)runs * 1e6 / (double)(clock_now_us() - start_us);
    return 0;
}

static int write_copies(const struct bench *bench, const char *name, int count, struct error *err)
{
    char *folder = mem_printf("%s/%s", bench->scratch, name);
    int result = file_make_dirs(folder, err);

    for (int i = 0; result == 0 && i < count; i++) {
        char *path = mem_printf("%s/%d", folder, i);
        result = file_write_atomic(path, NULL, bench->input.data, bench->input.size, err);
        free(path);
    }
    free(folder);
    return result;
}

static int measure(struct bench *bench, const struct program *target, struct error *err)
{
    char *argv[] = {target->program, target->option, "@@", NULL};
    struct tracer_options options = {.target.argv = argv, .for_campaign = true};

    if (start_server(bench, target, err) || write_copies(bench, "few", FEW_COPIES, err) ||
        write_copies(bench, "many", MANY_COPIES, err))
        return -1;
    for (enum contender who = FORK; who <= SNAPSHOT; who++) {
        /* One thread can hold one pt tracer, and this needs two at once. */
        options.kind = TRACER_SOFT;
        options.exec_mode = who == FORK ? EXEC_FORK : EXEC_AUTO;
        if (runner_open(&options, bench->risky, &bench->runners[who], err))
            return -1;
        for (int i = 0; i < WARM_UP_RUNS; i++)
            if (run_once(bench, who, err))
                return -1;
    }
    for (int round = 0; round < ROUNDS; round++)
        for (enum contender who = UNTRACED; who <= (target->afl_command ? AFL : SNAPSHOT); who++)
            if (take_turn(bench, target, who, &bench->rates[who][round], err))
                return -1;
    if (runner_choice(bench->runners[SNAPSHOT])->exec_mode != EXEC_SNAPSHOT)
        return error_set(err, "%s: %s", target->program,
                         runner_choice(bench->runners[SNAPSHOT])->why_fork);
    return 0;
}

/* Multiplies `products` by the ratios of fork and snapshot mode. */
static int bench_target(struct bench *bench, const struct program *target, double products[2],
                        struct error *err)
{
    char *path = mem_printf("%s/%s", bench->inputs, target->input_name);
    int failed = file_read(path, MAX_INPUT_SIZE, &bench->input, err);

    bench->input_fd = open(bench->input_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    failed = failed || measure(bench, target, err);
    if (!failed) {
        double(*rates)[ROUNDS] = bench->rates;
        printf("%-9.9s", file_name(target->program));
        products[0] *= print_ratio(rates[FORK], rates[UNTRACED], ROUNDS, 2);
        products[1] *= print_ratio(rates[SNAPSHOT], rates[UNTRACED], ROUNDS, 2);
        if (target->afl_command)
            print_ratio(rates[SNAPSHOT], rates[AFL], ROUNDS, 1);
        else
            printf(" %17s", "not given");
        print_cell(rates[UNTRACED], ROUNDS, 0);
        putchar('\n');
        fflush(stdout);
    }
    for (int who = 0; who < CONTENDER_COUNT; who++) {
        runner_close(bench->runners[who]);
        bench->runners[who] = NULL;
    }
    close(bench->input_fd);
    if (bench->server > 0) {
        close(bench->request_fd);
        close(bench->status_fd);
        waitpid(bench->server, NULL, 0);
    }
    bench->server = 0;
    free(bench->input.data);
    bench->input.data = NULL;
    free(path);
    return failed ? -1 : 0;
}

static void print_heading(const char *afl)
{
    printf("%-9s %17s %17s %17s %17s\n", "", "fork / untraced", "default/untraced", afl,
           "untraced runs/s");
}

#define SHOWMAP "afl-showmap -t 10000 -C -o map -i \"$COPIES\""

static int bench_all(struct bench *bench, struct error *err)
{
    struct program targets[] = {
        {"readelf", "-a", "small.elf", NULL},
        {"tiffinfo", "-D", "image.tif", NULL},
        {"xmllint", "--noout", "text.xml", NULL},
        {"exiv2", "-ps", "image.jpg", NULL},
    };
    double products[2] = {1, 1};

    printf("Runs a second under the soft tracer: median (least-most) of %d rounds\n", ROUNDS);
    print_heading("default/QEMU mode");
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        char *qemu = mem_printf("AFL_PATH=\"$AFL_QEMU\" \"$AFL_QEMU\"/" SHOWMAP
                                " -Q -- \"$(command -v %s)\"",
                                targets[i].program);
        targets[i].afl_command = getenv("AFL_QEMU") ? qemu : NULL;
        int failed = bench_target(bench, &targets[i], products, err);
        free(qemu);
        if (failed)
            return -1;
    }
    printf("%-9s %17.2f %17.2f  (geometric mean)\n", "", pow(products[0], 0.25),
           pow(products[1], 0.25));
    if (!getenv("XMLLINT_PLAIN") || !getenv("XMLLINT_AFL"))
        return 0;
    print_heading("default/compiled");
    return bench_target(bench,
                        &(struct program){getenv("XMLLINT_PLAIN"), "--noout", "text.xml",
                                          SHOWMAP " -- \"$XMLLINT_AFL\""},
                        products, err);
}

int main(int argc, char **argv)
{
    char scratch[] = "/dev/shm/ptortoise-bench-XXXXXX";
    struct bench bench = {.scratch = scratch};
    struct error err;

    if (argc != 3 || !mkdtemp(scratch)) {
        fputs("usage: execution FORK_SERVER.so INPUTS (and /dev/shm must be writable)\n", stderr);
        return 1;
    }
    bench.shim = argv[1];
    bench.inputs = argv[2];
    bench.input_path = mem_printf("%s/input", scratch);
    if (affinity_pin_free() < 0)
        affinity_pin(0, &err);
    int failed = risky_list_load(NULL, &bench.risky, &err) || bench_all(&bench, &err);
    if (failed)
        fprintf(stderr, "error: %s\n", err.cause);
    file_remove_tree(scratch);
    risky_list_free(bench.risky);
    free(bench.input_path);
    return failed;
}

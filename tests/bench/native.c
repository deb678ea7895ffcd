/*
 * Native snapshots, which the pt tracer uses, against native forks and the soft tracer's snapshots.
 * Nothing is decoded, and the native runs are not traced. Around each native snapshot run come the
 * system calls that pt adds, on a software event; a fork, which needs a new event, is spared them.
 *
 * usage: native INPUTS
 */
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/affinity.h"
#include "base/clock.h"
#include "tests/bench/ratios.h"
#include "trace/tracer.h"

#define ROUNDS 9
#define TURN_US 100000
#define TIMEOUT_MS 10000
#define WARM_UP_RUNS 10

enum contender {
    NATIVE_SNAPSHOT,
    NATIVE_FORK,
    SOFT_SNAPSHOT,
    CONTENDER_COUNT
};

struct program {
    char *name, *option;
    const char *input_name;
};

/* With `event` -1, the run stands alone. */
static int run_once(struct tracer *tracer, struct bytes input, int event, struct error *err)
{
    struct execution run;
    uint64_t count;

    if (event >= 0)
        ioctl(event, PERF_EVENT_IOC_ENABLE, 0);
    if (tracer_run(tracer, input, TIMEOUT_MS, &run, err))
        return -1;
    if (event >= 0 && (ioctl(event, PERF_EVENT_IOC_DISABLE, 0) || read(event, &count, 8) != 8))
        return error_errno(err, "cannot use the perf event");
    if (run.ending.outcome != OUTCOME_EXITED || run.ending.status != 0)
        return error_set(err, "a run failed");
    return tracer_choice(tracer)->why_fork[0]
               ? error_set(err, "%s", tracer_choice(tracer)->why_fork)
               : 0;
}

static int measure(struct tracer **tracers, struct bytes input, int event, struct error *err)
{
    double rates[CONTENDER_COUNT][ROUNDS];

    for (int i = 0; i < WARM_UP_RUNS * CONTENDER_COUNT; i++)
        if (run_once(tracers[i % CONTENDER_COUNT], input, -1, err))
            return -1;
    for (int round = 0; round < ROUNDS; round++) {
        for (int who = 0; who < CONTENDER_COUNT; who++) {
            uint64_t start_us = clock_now_us(), runs = 0;
            for (; clock_now_us() - start_us < TURN_US; runs++)
                if (run_once(tracers[who], input, who == NATIVE_SNAPSHOT ? event : -1, err))
                    return -1;
            rates[who][round] = (double)runs * 1e6 / (double)(clock_now_us() - start_us);
        }
    }
    print_ratio(rates[NATIVE_SNAPSHOT], rates[NATIVE_FORK], ROUNDS, 2);
    print_ratio(rates[NATIVE_SNAPSHOT], rates[SOFT_SNAPSHOT], ROUNDS, 2);
    print_cell(rates[NATIVE_SNAPSHOT], ROUNDS, 0);
    putchar('\n');
    return 0;
}

static int bench_program(const struct program *program, const char *inputs, int event,
                         struct error *err)
{
    char *argv[] = {program->name, program->option, "@@", NULL};
    char *path = mem_printf("%s/%s", inputs, program->input_name);
    struct tracer *tracers[CONTENDER_COUNT] = {0};
    struct bytes input = {0};
    int failed = file_read(path, MAX_INPUT_SIZE, &input, err);

    for (int who = 0; who < CONTENDER_COUNT && !failed; who++)
        failed = tracer_open(
            &(struct tracer_options){.target.argv = argv,
                                     .kind = who == SOFT_SNAPSHOT ? TRACER_SOFT : TRACER_NONE,
                                     .exec_mode = who == NATIVE_FORK ? EXEC_FORK : EXEC_SNAPSHOT,
                                     .for_campaign = true},
            &tracers[who], err);
    printf("%-9s", program->name);
    failed = failed || measure(tracers, input, event, err);
    for (int who = 0; who < CONTENDER_COUNT; who++)
        tracer_close(tracers[who]);
    free(input.data);
    free(path);
    return failed;
}

int main(int argc, char **argv)
{
    static const struct program programs[] = {
        {"readelf", "-a", "small.elf"},
        {"tiffinfo", "-D", "image.tif"},
        {"xmllint", "--noout", "text.xml"},
        {"exiv2", "-ps", "image.jpg"},
    };
    struct perf_event_attr dummy = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof(dummy),
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .disabled = 1,
                                    .exclude_kernel = 1};
    int event = (int)syscall(SYS_perf_event_open, &dummy, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    struct error err;

    if (argc != 2 || event < 0) {
        fputs("usage: native INPUTS (and kernel.perf_event_paranoid must be 2 or less)\n", stderr);
        return 1;
    }
    if (affinity_pin_free() < 0)
        affinity_pin(0, &err);
    setenv("LD_BIND_NOW", "1", 1); /* as in a traced campaign */
    printf("Runs a second of native snapshots: median (least-most) of %d rounds\n", ROUNDS);
    printf("%-9s %17s %17s %17s\n", "", "over native fork", "over soft's", "runs/s");
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        if (bench_program(&programs[i], argv[1], event, &err)) {
            fprintf(stderr, "error: %s\n", err.cause);
            return 1;
        }
    }
    return 0;
}

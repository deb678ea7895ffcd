/*
 * What the heap guard's arena costs a snapshot run, in time and in memory: with guard regions, and
 * with the mappings that kernels before 6.15 need. Nothing is decoded, which would dilute the cost.
 *
 * usage: guard INPUTS
 */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/affinity.h"
#include "base/clock.h"
#include "base/proc.h"
#include "guard/link.h"
#include "tests/bench/ratios.h"
#include "trace/tracer.h"

#define ROUNDS 21
#define TURN_RUNS 30
#define TIMEOUT_MS 10000

enum heap {
    PLAIN,
    REGIONS,
    MAPPINGS,
    HEAP_COUNT
};

static const struct program {
    const char *input_name;
    char *argv[6];
} programs[] = {
    {"small.o", {"readelf", "-a", "@@"}},
    {"image.tif", {"tiffinfo", "-D", "@@"}},
    {"text.xml", {"xmllint", "--nonet", "@@"}},
    {"text.asm", {"nasm", "-felf64", "-oout.o", "@@"}},
};

struct contender {
    struct guard_link link;
    struct tracer *tracer;
    double run_us[ROUNDS], memory_mb;
};

/* The median of a turn, which other work on the machine hardly moves. */
static int take_turn(struct contender *contender, struct bytes input, double *run_us,
                     struct error *err)
{
    double times[TURN_RUNS];
    struct execution run;

    for (int i = 0; i < TURN_RUNS; i++) {
        uint64_t start_us = clock_now_us();
        if (tracer_run(contender->tracer, input, TIMEOUT_MS, &run, err))
            return -1;
        times[i] = (double)(clock_now_us() - start_us);
        if (run.ending.outcome != OUTCOME_EXITED || run.ending.status != 0 || (i && !run.restored))
            return error_set(err, "a run failed, or its process was not restored");
    }
    qsort(times, TURN_RUNS, sizeof(*times), compare_doubles);
    *run_us = times[TURN_RUNS / 2];
    return 0;
}

/* What all processes below us hold that no file does, with their page tables. */
static double memory_mb(void)
{
    static const char *const lines[][2] = {
        {"smaps_rollup", "Pss_Anon:"}, {"smaps_rollup", "Pss_Shmem:"}, {"status", "VmPTE:"}};
    pid_list pids = proc_descendants(getpid());
    double total_kb = 0;

    for (size_t i = 0; i < pids.count * COUNT_OF(lines); i++) {
        const char *const *line = lines[i % COUNT_OF(lines)];
        char *text = proc_read(pids.items[i / COUNT_OF(lines)], line[0]);
        const char *at = text ? strstr(text, line[1]) : NULL;
        total_kb += at ? strtod(at + strlen(line[1]), NULL) : 0;
        free(text);
    }
    array_free(&pids);
    return total_kb / 1024;
}

/* As a campaign does, it sizes the arena by the first runs. */
static int start(struct contender *contender, enum heap heap, struct tracer_options options,
                 struct bytes input, struct error *err)
{
    double before_mb = memory_mb(), unused;

    if (heap != PLAIN && guard_link_open(&contender->link, &options.target, err))
        return -1;
    struct guard_control *control = contender->link.control;
    if (control) {
        control->uses_arena = control->has_start_up = true;
        control->lacks_regions = heap == MAPPINGS;
        options.preload = &contender->link.preload;
    }
    if (tracer_open(&options, &contender->tracer, err) || take_turn(contender, input, &unused, err))
        return -1;
    if (control) {
        if (!control->used[0] || control->has_spilled)
            return error_set(err, "not every block was in the arena");
        memcpy(control->prebuilt, control->used, sizeof(control->used));
        control->n_early_skipped = control->n_early - MIN(control->n_early, GUARD_MAX_EARLY);
        control->wants_restart = true;
    }
    int result = take_turn(contender, input, &unused, err);
    contender->memory_mb = memory_mb() - before_mb;
    return result;
}

static int measure(const struct program *program, enum tracer_kind kind, const char *inputs,
                   double products[HEAP_COUNT], struct error *err)
{
    struct tracer_options options = {.target.argv = program->argv,
                                     .kind = kind,
                                     .exec_mode = EXEC_SNAPSHOT,
                                     .for_campaign = true};
    struct contender all[HEAP_COUNT] = {0};
    char *path = mem_printf("%s/%s", inputs, program->input_name);
    struct bytes input = {0};
    int failed = file_read(path, MAX_INPUT_SIZE, &input, err);

    for (int heap = 0; heap < HEAP_COUNT && !failed; heap++)
        failed = start(&all[heap], heap, options, input, err);
    for (int i = 0; i < ROUNDS * HEAP_COUNT && !failed; i++)
        failed = take_turn(&all[i % HEAP_COUNT], input, &all[i % HEAP_COUNT].run_us[i / HEAP_COUNT],
                           err);
    if (!failed) {
        printf("%-9s", program->argv[0]);
        for (int heap = REGIONS; heap < HEAP_COUNT; heap++)
            products[heap] *= print_ratio(all[heap].run_us, all[PLAIN].run_us, ROUNDS, 2);
        printf(" %7u %7.1f %7.1f %8.1f\n", all[REGIONS].link.control->used[0], all[PLAIN].memory_mb,
               all[REGIONS].memory_mb, all[MAPPINGS].memory_mb);
    }
    for (int heap = 0; heap < HEAP_COUNT; heap++) {
        tracer_close(all[heap].tracer);
        guard_link_close(&all[heap].link);
    }
    free(input.data);
    free(path);
    return failed;
}

int main(int argc, char **argv)
{
    static const enum tracer_kind kinds[] = {TRACER_SOFT, TRACER_NONE};
    struct error err;

    if (argc != 2) {
        fputs("usage: guard INPUTS\n", stderr);
        return 1;
    }
    if (affinity_pin_free() < 0)
        affinity_pin(0, &err);
    setenv("LD_BIND_NOW", "1", 1); /* as in a traced campaign */
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        double products[HEAP_COUNT] = {1, 1, 1}, root = 1 / (double)(int)COUNT_OF(programs);
        printf("%s: time of a guarded run over a plain one, median (least-most) of %d rounds; and "
               "MiB\n",
               k ? "Native, untraced" : "Soft tracer", ROUNDS);
        printf("%-9s %17s %17s %7s %7s %7s %8s\n", "", "regions", "mappings", "slots", "plain",
               "regions", "mappings");
        for (size_t i = 0; i < COUNT_OF(programs); i++) {
            if (measure(&programs[i], kinds[k], argv[1], products, &err)) {
                fprintf(stderr, "error: %s\n", err.cause);
                return 1;
            }
        }
        printf("%-9s %17.2f %17.2f\n\n", "geo. mean", pow(products[REGIONS], root),
               pow(products[MAPPINGS], root));
    }
    return 0;
}

/*
 * What the campaign loop itself costs for each run, and how that grows with the queue. The target
 * is a function that costs next to nothing: it shows 1,000 edges, and a new one now and then.
 */
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "fuzz/campaign.h"
#include "tests/fuzz/fake_runner.h"

#define SMALL_QUEUE 2000
#define COMMON_EDGES 1000
#define INPUT_SIZE 1024
#define RUNS 500000
#define RUNS_PER_FIND 5000
#define RUNS_OF_A_FIND 4 /* the first, and its repeats */
#define TRIALS 5

static struct {
    size_t n_seeds;
    uint64_t n_runs;
    bool fuzzing;
    double start_us, end_us;
} bench;

static double cpu_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* An input that still has its seed's header and size takes that seed's own edge. */
static void program(struct bytes input, struct hits *hits, struct run *run)
{
    uint64_t header[2] = {0};

    (void)run;
    while (hits->n_touched < COMMON_EDGES)
        hits_add(hits, (edge_id)hits->n_touched, 1 + hits->n_touched % 40);
    while (hits->n_touched > COMMON_EDGES)
        hits->count[hits->touched[--hits->n_touched]] = 0;
    if (input.size == INPUT_SIZE)
        memcpy(header, input.data, sizeof(header));
    if (header[0] < bench.n_seeds && header[1] == ~header[0])
        hits_add(hits, COMMON_EDGES + (edge_id)header[0], 1);
    if (bench.fuzzing && bench.n_runs++ % RUNS_PER_FIND < RUNS_OF_A_FIND)
        hits_add(hits, (edge_id)(COMMON_EDGES + bench.n_seeds + bench.n_runs / RUNS_PER_FIND), 1);
}

static void on_progress(void *context, const struct stats *stats, bool fuzzing)
{
    (void)context, (void)stats;
    bench.end_us = cpu_us();
    if (!bench.fuzzing)
        bench.start_us = bench.end_us;
    bench.fuzzing = fuzzing;
}

static void on_message(void *context, enum severity severity, const char *text)
{
    (void)context, (void)severity;
    fprintf(stderr, "%s\n", text);
}

static void on_chosen(void *context, const struct tracer_choice *choice)
{
    (void)context, (void)choice;
}

static int write_seeds(const char *folder, size_t count, struct error *err)
{
    uint64_t words[INPUT_SIZE / sizeof(uint64_t)];
    struct rng rng = {1};
    int failed = file_make_dirs(folder, err);

    for (size_t i = 0; i < count && !failed; i++) {
        char *path = mem_printf("%s/%06zu", folder, i);
        for (size_t k = 0; k < COUNT_OF(words); k++)
            words[k] = k == 0 ? i : k == 1 ? ~(uint64_t)i : rng_next(&rng);
        failed = file_write_atomic(path, NULL, words, sizeof(words), err);
        free(path);
    }
    return failed;
}

/* Microseconds of CPU time for each run, or a negative number. */
static double measure(size_t n_seeds, enum accounting accounting, struct error *err)
{
    static char *const argv[] = {"fake", NULL};
    struct listener listener = {on_message, on_chosen, .progress = on_progress};
    struct campaign_options options = campaign_defaults();
    char *folder = mem_printf("/dev/shm/ptortoise-bench-%d", (int)getpid());
    char *seeds = mem_printf("%s/seeds", folder), *out = mem_printf("%s/out", folder);
    enum campaign_end end;

    memset(&bench, 0, sizeof(bench));
    bench.n_seeds = n_seeds;
    fake = (struct fake){COMMON_EDGES + n_seeds + 2 * RUNS / RUNS_PER_FIND, .program = program};
    options.tracer.target.argv = argv;
    options.cpu = PIN_NOWHERE;
    options.seeds_path = seeds;
    options.out_path = out;
    options.accounting = accounting;
    options.max_execs = RUNS + RUNS_OF_A_FIND * n_seeds;
    bool failed = write_seeds(seeds, n_seeds, err) || campaign_run(&options, &listener, &end, err);
    file_remove_tree(folder);
    free(out);
    free(seeds);
    free(folder);
    return failed ? -1 : (bench.end_us - bench.start_us) / (double)bench.n_runs;
}

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

static double median(double *values)
{
    qsort(values, TRIALS, sizeof(*values), by_value);
    return values[TRIALS / 2];
}

int main(void)
{
    /* The first stays in the accounting branch of culling, and the second in the cover. */
    static const enum accounting metrics[] = {ACCOUNTING_ALL, ACCOUNTING_NONE};
    struct error err;

    for (size_t m = 0; m < COUNT_OF(metrics); m++) {
        double small[TRIALS], large[TRIALS], ratios[TRIALS];
        for (int i = 0; i < TRIALS; i++) {
            if ((small[i] = measure(SMALL_QUEUE, metrics[m], &err)) < 0 ||
                (large[i] = measure(10 * SMALL_QUEUE, metrics[m], &err)) < 0) {
                fprintf(stderr, "error: %s\n", err.cause);
                return 1;
            }
            ratios[i] = large[i] / small[i];
        }
        double ratio = median(ratios);
        printf("loop cost per run, --metric %-4s: %.2f us with %d entries, %.2f us with %d: "
               "%.2f times (%.2f to %.2f)\n",
               accounting_name(metrics[m]), median(small), SMALL_QUEUE, median(large),
               10 * SMALL_QUEUE, ratio, ratios[0], ratios[TRIALS - 1]);
    }
    return 0;
}

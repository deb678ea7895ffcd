#include "fuzz/schedule/power.h"

#include <math.h>

#include "fuzz/schedule/coverage.h"

#define BASE_RUNS 256
#define MIN_RUNS 16
#define MAX_RUNS (BASE_RUNS * 32)
/* How far a path's or an edge's rarity can move an entry's energy, either way. */
#define MAX_RARITY 4.0
#define TYPICAL_OVER_ROUNDS 64

const char *power_schedule_name(enum power_schedule schedule)
{
    static const char *const names[] = {"explore", "fast", "rare"};

    return names[schedule];
}

void power_free(struct power *power)
{
    map_free(&power->paths);
    array_free(&power->path_runs);
    array_free(&power->edge_runs);
}

void power_add_entry(struct power *power, const struct entry *entry, const struct hits *hits)
{
    power->n_entries++;
    power->total_run_us += entry->run_us;
    power->total_edges += entry->n_edges;
    if (power->schedule != POWER_FAST)
        return;
    uint64_t path = coverage_path_hash(hits);
    if (map_get(&power->paths, path) == MAP_NONE) {
        map_put(&power->paths, path, (uint32_t)power->path_runs.count);
        array_push(&power->path_runs, 1);
    }
}

/* Only the queue's paths are counted, which bounds the table. */
static uint64_t *runs_of_path(const struct power *power, const struct hits *hits)
{
    uint32_t index = map_get(&power->paths, coverage_path_hash(hits));

    return index == MAP_NONE ? NULL : &power->path_runs.items[index];
}

void power_count_run(struct power *power, const struct hits *hits)
{
    if (power->schedule == POWER_FAST) {
        uint64_t *runs = runs_of_path(power, hits);
        if (runs)
            ++*runs;
    } else if (power->schedule == POWER_RARE) {
        uint64_t *runs = array_reserve(&power->edge_runs, hits->capacity);
        for (size_t i = 0; i < hits->n_touched; i++)
            runs[hits->touched[i]]++;
    }
}

bool power_needs_hits(const struct power *power)
{
    return power->schedule != POWER_EXPLORE;
}

static double clamp(double value, double least, double most)
{
    return fmax(least, fmin(value, most));
}

/* AFL's factors and their limits, as ratios in place of its steps. */
static double afl_factor(const struct power *power, struct entry *entry)
{
    double n = (double)power->n_entries;
    double speed = (double)power->total_run_us / n / MAX(entry->run_us, 1);
    double width = entry->n_edges * n / (double)MAX(power->total_edges, 1);
    uint32_t depth = entry->depth;
    double factor = clamp(speed, 0.1, 3) * clamp(width, 0.25, 3);

    if (entry->handicap > 0) {
        factor *= entry->handicap >= 4 ? 4 : 2;
        entry->handicap -= entry->handicap >= 4 ? 4 : 1;
    }
    return factor * (depth < 4 ? 1 : depth < 8 ? 2 : depth < 14 ? 3 : depth < 26 ? 4 : 5);
}

/* Above 1 if `runs` is fewer than in recent rounds. Counts only grow, so they need a yardstick. */
static double rarity(struct power *power, uint64_t runs)
{
    double log_runs = log2((double)runs + 1);

    power->n_rounds++;
    power->typical_log_runs +=
        (log_runs - power->typical_log_runs) / (double)MIN(power->n_rounds, TYPICAL_OVER_ROUNDS);
    return exp2(power->typical_log_runs - log_runs);
}

static uint64_t runs_of_rarest_edge(struct power *power, const struct hits *hits)
{
    const uint64_t *runs = array_reserve(&power->edge_runs, hits->capacity);
    uint64_t fewest = hits->n_touched ? UINT64_MAX : 0;

    for (size_t i = 0; i < hits->n_touched; i++)
        fewest = MIN(fewest, runs[hits->touched[i]]);
    return fewest;
}

static double schedule_factor(struct power *power, const struct entry *entry,
                              const struct hits *hits)
{
    switch (power->schedule) {
    case POWER_FAST: {
        /* 2^s(i) / f(i), from "Coverage-based Greybox Fuzzing as Markov Chain", CCS 2016. */
        const uint64_t *runs = runs_of_path(power, hits);
        double factor = exp2(MIN(entry->rounds, 3)) / 2 * (runs ? rarity(power, *runs) : 1);
        return clamp(factor, 1 / MAX_RARITY, 4 * MAX_RARITY);
    }
    case POWER_RARE:
        return clamp(sqrt(rarity(power, runs_of_rarest_edge(power, hits))), 1 / MAX_RARITY,
                     MAX_RARITY);
    case POWER_EXPLORE:
        break;
    }
    return 1;
}

unsigned power_runs(struct power *power, struct entry *entry, const struct hits *hits)
{
    double runs = BASE_RUNS * afl_factor(power, entry) * schedule_factor(power, entry, hits);
    uint64_t mean_us = power->total_run_us / power->n_entries;

    /* With a slow target, shorter rounds get through the queue at all. */
    runs /= mean_us > 50000 ? 10 : mean_us > 20000 ? 5 : mean_us > 10000 ? 2 : 1;
    return (unsigned)clamp(runs, MIN_RUNS, MAX_RUNS);
}

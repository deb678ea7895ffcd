/* What a campaign is told to do. */
#ifndef FUZZ_OPTIONS_H
#define FUZZ_OPTIONS_H

#include <signal.h>

#include "fuzz/schedule/power.h"
#include "fuzz/schedule/schedule.h"
#include "guard/guard.h"
#include "trace/tracer.h"

#define MAX_DICTIONARIES 16
#define MAX_FOREIGN_FOLDERS 32
#define PIN_TO_FREE_CORE (-1) /* one that no other process is pinned to, if there is any */
#define PIN_NOWHERE (-2)

/* What the campaign gets to see of a run's exact counts. With no function, it sees them as they
 * are. */
struct edge_view {
    const struct hits *(*apply)(void *context, struct edge_table *table, const struct hits *exact);
    void *context;
};

/* All strings must outlive the campaign. */
struct campaign_options {
    struct tracer_options tracer;
    /* Unless NULL, may overrule the choice of tracer, on the core to which the campaign is pinned.
     */
    int (*vet_tracer)(struct tracer_options *, char *why_soft, size_t why_size, struct error *);
    int cpu;
    unsigned timeout_ms; /* 0 to work it out from the seeds */
    bool timeout_is_cap; /* work it out, but take no more than `timeout_ms` */
    unsigned hang_timeout_ms;
    enum guard_use heap_guard;

    const char *seeds_path; /* NULL to resume */
    const char *out_path, *name;
    const char *foreign_paths[MAX_FOREIGN_FOLDERS];
    size_t n_foreign_paths;
    unsigned sync_interval_s; /* 0 for as often as is cheap */
    bool may_resume;          /* if the folder holds a campaign, resume it and ignore the seeds */
    bool is_main;

    const char *risky_path;
    const char *focus; /* --target, or NULL */
    enum accounting accounting;
    enum policy policy;
    enum power_schedule power;
    unsigned solve_percent;    /* of the time, at most, for comparison solving; 0 turns it off */
    bool skips_mending;        /* of checksums and lengths, which are learnt only with solving on */
    struct weights thresholds; /* an edge is sensitive if its weight is above these */
    bool keep_records;
    struct edge_view edge_view;

    /* Shares of the time, as in struct budget. */
    double libipt_share, long_run_share;
    double
        stage_slack; /* a stage may take so many times as long as its entry's run time suggests */

    const char *dictionaries[MAX_DICTIONARIES];
    size_t n_dictionaries;
    const char *mutator_libraries; /* as in AFL_CUSTOM_MUTATOR_LIBRARY; may be NULL */
    bool only_custom_mutators, skips_trimming;
    size_t min_size, max_size;
    bool cuts_seeds; /* to `max_size`, even those above MAX_INPUT_SIZE, which are otherwise left out
                      */
    uint64_t seed;
    bool repeatable; /* judge speed by branches taken, so that no choice depends on the clock */

    bool until_crash;
    uint64_t max_seconds, max_execs; /* from this start; 0 for no limit */
    const volatile sig_atomic_t *stop;

    const char *banner;   /* NULL for the program's name */
    char *const *command; /* our own command line, for the record */
};

struct campaign_options campaign_defaults(void);

/* The metrics that decide where values are looked at. In the paper's algorithm, none do. */
static inline unsigned campaign_steering_metrics(const struct campaign_options *options)
{
    return options->policy == POLICY_PAPER ? 0 : accounting_metrics(options->accounting);
}

enum campaign_end {
    END_NOT_YET,
    END_INTERRUPTED,
    END_TIME,
    END_EXECS,
    END_CRASH,
};

#endif

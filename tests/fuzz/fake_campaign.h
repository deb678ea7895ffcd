/* A campaign in this process, whose target is a C function. */
#ifndef TESTS_FUZZ_FAKE_CAMPAIGN_H
#define TESTS_FUZZ_FAKE_CAMPAIGN_H

#include "fuzz/campaign.h"
#include "tests/fuzz/fake_runner.h"
#include "tests/support/campaigns.h"

#define FAKE_EDGES 600

/* The one that was prepared last. */
extern struct fake_campaign {
    struct campaign_options options;
    struct stats stats;
    const char *instance, *said;
    struct error err;
    volatile sig_atomic_t stop;
} campaign;

/* Sets the default options, a fixed random seed and a new output folder. */
void fake_prepare(void (*program)(struct bytes, struct hits *, struct run *), const char *seeds);
/* Returns what campaign_run does. The other two must succeed. */
int fake_attempt(uint64_t n_runs);
void fake_fuzz(uint64_t n_runs);
void fake_resume(uint64_t n_runs);

/* For the programs. */
void hits_only(struct hits *hits, edge_id edge, uint32_t times);
void end_in_crash(struct run *run, int number);

/* A program with four paths. */
void by_first_byte(struct bytes input, struct hits *hits, struct run *run);

#endif

/*
 * Takes the place of runner.c and native.c at link time, so that a campaign can run on a C function
 * in place of a process, and meet what a real target shows only by accident.
 */
#ifndef TESTS_FUZZ_FAKE_RUNNER_H
#define TESTS_FUZZ_FAKE_RUNNER_H

#include "base/file.h"
#include "run/runner.h"

struct fake {
    /* Edge N has a bb weight of N % 3, and no other. */
    size_t n_edges;
    /* Given a whole run of 100 us. It must clear or mend `hits`, which the last run left. */
    void (*program)(struct bytes input, struct hits *hits, struct run *run);
    /* May be NULL. The same in a fresh process, if `program` plays a restored one. */
    void (*fresh_program)(struct bytes input, struct hits *hits, struct run *run);
    /* May be NULL. Plays libipt on the last run, and returns whether it agrees. */
    bool (*libipt)(struct hits *hits, struct run *run);
    /* May be NULL, for "yes". */
    bool (*crashes_natively)(struct bytes input);

    size_t n_verified, n_native_runs, n_saved_traces;
};

extern struct fake fake;

#endif

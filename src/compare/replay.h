/* The one judgement that every fuzzer's finds get: exact edges, the heap guard, and triage. */
#ifndef COMPARE_REPLAY_H
#define COMPARE_REPLAY_H

#include <signal.h>

#include "compare/finds.h"
#include "compare/subject.h"

struct replay_job {
    const struct subject *judge; /* the program to run */
    const struct file_list
        *seeds; /* count as found at the start, whatever the fuzzer made of them */
    const char *cwd;
    const char *suspects_path; /* a new folder, for a copy of each input that is triaged */
    const volatile sig_atomic_t *stop;
};

/* Runs the seeds only. That shows that they can be judged, and fills the cache of graphs. */
int replay_rehearse(const struct replay_job *job, struct error *err);

/* Fills in the figures of coverage and crashes, the curves and the bugs. `budget_ms` must be set.
 */
int replay_judge(const struct replay_job *job, const struct finds *finds, struct record *record,
                 struct error *err);

#endif

/* The built-in program under one tracer, judged against single-stepping. */
#ifndef DOCTOR_TRIAL_H
#define DOCTOR_TRIAL_H

#include "doctor/specimen.h"
#include "run/runner.h"

struct selftest_trial {
    struct specimen *specimen;
    struct runner *runner;
    struct run run; /* the last */
    size_t n_edges;
    size_t n_gapped; /* comparisons in which the counts could only be lower bounds */
    char *evidence;  /* of the last wrong answer, or NULL */
};

/* trial_close is due even if this fails. */
int trial_open(struct selftest_trial *trial, struct specimen *specimen, enum tracer_kind kind,
               enum exec_mode exec_mode, struct error *err);
/* The same for any program, on a zeroed trial. */
int trial_open_with(struct selftest_trial *trial, const struct tracer_options *options,
                    struct error *err);
void trial_close(struct selftest_trial *trial);

/* Runs the request and decodes its trace. Fails unless the program exits with 0. */
int trial_run(struct selftest_trial *trial, struct specimen_request request, struct error *err);
int trial_run_input(struct selftest_trial *trial, const char *name, struct bytes input,
                    struct error *err);

/* Compares lists of edge_lines. A run with gaps may lack edges and counts, but must add none. */
bool trial_edges_fit(const struct run *run, const char *traced, const char *expected);

enum trial_result {
    TRIAL_EQUAL,
    TRIAL_LOSSY, /* again and again, the tracer reported that it had lost packets */
    TRIAL_WRONG,
};

/* Runs the request and compares both engines' edges with the stepper's. Unless equal, sets `err`.
 */
enum trial_result trial_compare(struct selftest_trial *trial, struct specimen_request request,
                                struct error *err);

#endif

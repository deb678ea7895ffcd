/* All the ways to run one target on a suspect input: as it is, under the heap guard, and traced. */
#ifndef TRIAGE_LAB_H
#define TRIAGE_LAB_H

#include "guard/guard.h"
#include "guard/reproduce.h"
#include "triage/branches.h"
#include "triage/inspect.h"

/* A crash, and how it was brought about. */
struct finding {
    bool is_guarded; /* `crash` was seen under the heap guard, with `setting` */
    bool is_native;  /* the input crashes the program as it is */
    struct guard_setting setting;
    struct inspection seen; /* unless its outcome is a crash, the above means nothing */
};

struct lab;

/* The strings of `target` must outlive it. With GUARD_ALWAYS, the guard's word always stands. */
int lab_open(const struct tracer_options *target, enum guard_use use, unsigned timeout_ms,
             struct lab **out, struct error *err);
void lab_close(struct lab *lab);

/* Fails if the program does not get as far as its own code. */
int lab_check_start(const struct lab *lab, struct error *err);
/* Sets the cause and the remedy for a finding that has a refusal. Returns -1. */
int lab_explain_refusal(const struct finding *finding, struct error *err);

/* Why the guard was wanted and could not be had; otherwise NULL. */
const char *lab_why_unguarded(const struct lab *lab);

/* Finds the most telling way in which the input crashes the program. */
int lab_investigate(struct lab *lab, struct bytes input, struct finding *out, struct error *err);
/* Runs an input once in the way that gave `known`, and says whether it shows the same bug. */
int lab_repeat(struct lab *lab, struct bytes input, const struct finding *known, bool *same,
               struct error *err);
int lab_trace(struct lab *lab, struct bytes input, struct finding *finding, struct branches *out,
              struct error *err);

/* It points into the lab. */
struct reproduction lab_reproduction(struct lab *lab, const struct finding *finding,
                                     const char *input_path);

#endif

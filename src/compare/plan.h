/* What to compare, as the user wrote it. Reading a plan needs none of the programs it names. */
#ifndef COMPARE_PLAN_H
#define COMPARE_PLAN_H

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/error.h"

enum plan_key {
    KEY_COMMAND,
    KEY_SEEDS,
    KEY_EXTENSION,
    KEY_TIMEOUT,
    KEY_JUDGE,
    KEY_OPTIONS,
    KEY_TRIALS,
    KEY_BUDGET,
    KEY_BASELINE,
    KEY_INCLUDE,
    KEY_CANARIES,
    KEY_COUNT,
};

/* A program or a configuration. */
struct section {
    char *name;
    char *where;             /* FILE:LINE, for messages */
    char *folder;            /* of that file; absolute */
    char *values[KEY_COUNT]; /* NULL if not given */
    unsigned timeout_ms;     /* 0 if not given */
    size_t judge;            /* the program on which this one's finds are replayed */
};

typedef ARRAY(struct section) section_list;

struct plan {
    struct section top;
    section_list programs, configurations;
    unsigned n_trials;
    uint64_t budget_ms;
    size_t baseline; /* a configuration */
};

#define PLAN_MAX_TRIALS 1000
#define PLAN_NONE SIZE_MAX

/* plan_free is due even if this fails. */
int plan_read(const char *path, struct plan *out, struct error *err);
void plan_free(struct plan *plan);

/* An index, or PLAN_NONE. */
size_t plan_find(const section_list *sections, const char *name);

/* Reads such as "90", "2m" or "1.5 hours". A bare number counts units of `bare_ms`. */
bool plan_duration(const char *text, uint64_t bare_ms, uint64_t *ms);

/* Changes with anything in the plan that would change the result of this pair's trials. */
uint64_t plan_fingerprint(const struct plan *plan, size_t program, size_t configuration);

#endif

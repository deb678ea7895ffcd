/* The records that a comparison's folder holds for a plan, and the samples that they make. */
#ifndef COMPARE_RESULTS_H
#define COMPARE_RESULTS_H

#include "compare/plan.h"
#include "compare/ranks.h"
#include "compare/record.h"

#define RECORDS_FOLDER "records"

/* The trials of one configuration on one program, by number. Those not yet run are NULL. */
struct cell {
    struct record **trials;
    unsigned size, n_done;
};

struct results {
    const struct plan *plan;
    struct cell *cells;
    size_t n_done, n_planned;
    size_t n_strangers; /* files among the records that are no trial of the plan */
};

/* Such as "nasm@loop@3": the name of a trial's record and of its folder. The caller frees it. */
char *results_trial_name(const struct plan *plan, size_t program, size_t configuration,
                         unsigned index);

/* Refuses records that the plan would not have made. results_free is due even if this fails. */
int results_read(const struct plan *plan, const char *folder, struct results *out,
                 struct error *err);
void results_free(struct results *results);

struct cell *results_cell(const struct results *results, size_t program, size_t configuration);

enum measure {
    MEASURE_EDGES,
    MEASURE_SENSITIVE,
    MEASURE_BUGS,
    MEASURE_SPEED,
    MEASURE_MEMORY,
    MEASURE_REPORTED,
    MEASURE_COUNT,
};

extern const struct measure_name {
    const char *column, *title;
} measure_names[MEASURE_COUNT];

/* NAN if the record does not say. */
double results_measure(const struct record *record, enum measure measure);
/* The caller frees these samples. */
sample results_sample(const struct cell *cell, enum measure measure);
/* The CPU seconds that each trial took to find a bug; infinite if it did not. */
sample results_times(const struct cell *cell, const char *bug_id);

struct spread results_spread(const struct cell *cell, enum measure measure);
struct rank_test results_test(const struct cell *first, const struct cell *second,
                              enum measure measure);

typedef ARRAY(const struct found_bug *) bug_list;

/* Adds those of a cell's bugs that the list lacks. */
void results_add_bugs(const struct cell *cell, bug_list *bugs);

#endif

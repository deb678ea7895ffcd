#include "compare/results.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/file_list.h"

const struct measure_name measure_names[MEASURE_COUNT] = {
    {"edges", "Edges"},
    {"sensitive_edges", "Sensitive edges"},
    {"bugs", "Distinct bugs"},
    {"execs_per_cpu_second", "Runs per CPU second"},
    {"peak_mib", "Peak memory in MiB"},
    {"reported_bugs", "Reported bugs"},
};

char *results_trial_name(const struct plan *plan, size_t program, size_t configuration,
                         unsigned index)
{
    return mem_printf("%s@%s@%u", plan->programs.items[program].name,
                      plan->configurations.items[configuration].name, index + 1);
}

struct cell *results_cell(const struct results *results, size_t program, size_t configuration)
{
    return &results->cells[program * results->plan->configurations.count + configuration];
}

static int check_record(const struct plan *plan, size_t program, size_t configuration,
                        unsigned index, const struct record *record, const char *path,
                        struct error *err)
{
    const char *program_name = plan->programs.items[program].name;
    const char *configuration_name = plan->configurations.items[configuration].name;

    if (strcmp(record->program, program_name) != 0 || record->number != index + 1 ||
        strcmp(record->configuration, configuration_name) != 0) {
        error_set(err, "%s is the record of another trial", path);
        return error_remedy(err, "give it its first name again, or remove it");
    }
    if (record->fingerprint == plan_fingerprint(plan, program, configuration))
        return 0;
    if (record->budget_ms != plan->budget_ms)
        error_set(err, "%s is of a trial of %g seconds, and the budget is now %g", path,
                  (double)record->budget_ms / 1000, (double)plan->budget_ms / 1000);
    else
        error_set(err, "%s was made before %s or %s was changed in the plan", path, program_name,
                  configuration_name);
    return error_remedy(err, "undo the change, choose another -o, or remove the records that it "
                             "affects");
}

static int read_cell(struct results *results, const char *folder, size_t program,
                     size_t configuration, struct error *err)
{
    const struct plan *plan = results->plan;
    struct cell *cell = results_cell(results, program, configuration);
    bool failed = false;

    cell->size = plan->n_trials;
    cell->trials = mem_alloc(cell->size, sizeof(struct record *));
    for (unsigned i = 0; i < cell->size && !failed; i++) {
        char *name = results_trial_name(plan, program, configuration, i);
        char *path = mem_printf("%s/%s", folder, name);
        if (access(path, F_OK) == 0) {
            cell->trials[i] = mem_alloc(1, sizeof(struct record));
            failed = record_read(path, cell->trials[i], err) ||
                     check_record(plan, program, configuration, i, cell->trials[i], path, err);
            cell->n_done++;
            results->n_done++;
        }
        free(path);
        free(name);
    }
    return failed ? -1 : 0;
}

int results_read(const struct plan *plan, const char *folder, struct results *out,
                 struct error *err)
{
    size_t width = plan->configurations.count, n_cells = plan->programs.count * width;
    char *records = mem_printf("%s/" RECORDS_FOLDER, folder);
    struct file_list files = {0};
    bool failed = false;

    *out = (struct results){plan, mem_alloc(n_cells, sizeof(struct cell)),
                            .n_planned = n_cells * plan->n_trials};
    for (size_t i = 0; i < n_cells && !failed; i++)
        failed = read_cell(out, records, i / width, i % width, err);
    failed = failed || file_list_read(records, NULL, &files, err);
    out->n_strangers = files.paths.count - MIN(files.paths.count, out->n_done);
    strings_free(&files.paths);
    free(records);
    return failed ? -1 : 0;
}

void results_free(struct results *results)
{
    const struct plan *plan = results->plan;

    for (size_t i = 0; plan && i < plan->programs.count * plan->configurations.count; i++) {
        struct cell *cell = &results->cells[i];
        for (unsigned k = 0; k < cell->size; k++) {
            if (cell->trials[k])
                record_free(cell->trials[k]);
            free(cell->trials[k]);
        }
        free(cell->trials);
    }
    free(results->cells);
    *results = (struct results){0};
}

static double count_reported(const struct record *record)
{
    double count = 0;

    for (size_t i = 0; i < record->bugs.count; i++)
        count += record->bugs.items[i].is_reported;
    return count;
}

double results_measure(const struct record *record, enum measure measure)
{
    const uint64_t *figures = record->figures;

    switch (measure) {
    case MEASURE_EDGES:
        return (double)figures[FIGURE_EDGES];
    case MEASURE_SENSITIVE:
        return (double)figures[FIGURE_SENSITIVE];
    case MEASURE_BUGS:
        return (double)record->bugs.count;
    case MEASURE_SPEED:
        if (figures[FIGURE_EXECS] == 0)
            break;
        return (double)figures[FIGURE_EXECS] * 1000 / (double)MAX(figures[FIGURE_EXIT_CPU_MS], 1);
    case MEASURE_MEMORY:
        return (double)figures[FIGURE_PEAK_KB] / 1024;
    case MEASURE_REPORTED:
        return record->knows_reports ? count_reported(record) : NAN;
    case MEASURE_COUNT:
        break;
    }
    return NAN;
}

sample results_sample(const struct cell *cell, enum measure measure)
{
    sample values = {0};

    for (unsigned i = 0; i < cell->size; i++)
        if (cell->trials[i] && !isnan(results_measure(cell->trials[i], measure)))
            array_push(&values, results_measure(cell->trials[i], measure));
    return values;
}

sample results_times(const struct cell *cell, const char *bug_id)
{
    sample times = {0};

    for (unsigned i = 0; i < cell->size; i++) {
        const struct record *record = cell->trials[i];
        double seconds = INFINITY;
        if (!record)
            continue;
        for (size_t k = 0; k < record->bugs.count; k++)
            if (strcmp(record->bugs.items[k].id, bug_id) == 0)
                seconds = (double)record->bugs.items[k].cpu_ms / 1000;
        array_push(&times, seconds);
    }
    return times;
}

struct spread results_spread(const struct cell *cell, enum measure measure)
{
    sample values = results_sample(cell, measure);
    struct spread spread = ranks_spread(&values);

    array_free(&values);
    return spread;
}

struct rank_test results_test(const struct cell *first, const struct cell *second,
                              enum measure measure)
{
    sample a = results_sample(first, measure), b = results_sample(second, measure);
    struct rank_test test = ranks_test(&a, &b);

    array_free(&a);
    array_free(&b);
    return test;
}

void results_add_bugs(const struct cell *cell, bug_list *bugs)
{
    for (unsigned i = 0; i < cell->size; i++) {
        for (size_t k = 0; cell->trials[i] && k < cell->trials[i]->bugs.count; k++) {
            const struct found_bug *bug = &cell->trials[i]->bugs.items[k];
            size_t at = 0;
            while (at < bugs->count && strcmp(bugs->items[at]->id, bug->id) != 0)
                at++;
            if (at == bugs->count)
                array_push(bugs, bug);
        }
    }
}

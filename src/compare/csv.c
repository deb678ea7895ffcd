#include "compare/csv.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void put_text(FILE *out, const char *text)
{
    /* A function's name comes from the target, and a spreadsheet must not take it for a formula. */
    fputs(text[0] && strchr("=+-@", text[0]) ? ",\"'" : ",\"", out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputc('"', out);
}

static void put_number(FILE *out, double value)
{
    fputc(',', out);
    if (!isnan(value))
        fprintf(out, "%.15g", value);
}

static void begin_row(FILE *out, const struct record *record)
{
    fprintf(out, "%s,%s,%" PRIu64, record->program, record->configuration, record->number);
}

static void put_each(FILE *out, const struct results *results,
                     void (*put)(FILE *, const struct record *))
{
    const struct plan *plan = results->plan;

    for (size_t i = 0; i < plan->programs.count * plan->configurations.count; i++)
        for (unsigned index = 0; index < plan->n_trials; index++)
            if (results->cells[i].trials[index])
                put(out, results->cells[i].trials[index]);
}

static void put_trial(FILE *out, const struct record *record)
{
    begin_row(out, record);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        put_number(out, results_measure(record, measure));
    for (int figure = CURVE_COUNT; figure < FIGURE_COUNT; figure++)
        put_number(out, (double)record->figures[figure]);
    put_text(out, record->tracer);
    put_text(out, record->processor);
    fputc('\n', out);
}

void csv_write_trials(FILE *out, const struct results *results)
{
    fputs("program,configuration,trial", out);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        fprintf(out, ",%s", measure_names[measure].column);
    for (int figure = CURVE_COUNT; figure < FIGURE_COUNT; figure++)
        fprintf(out, ",%s", figure_names[figure]);
    fputs(",tracer,processor\n", out);
    put_each(out, results, put_trial);
}

static void put_bugs(FILE *out, const struct record *record)
{
    for (size_t i = 0; i < record->bugs.count; i++) {
        const struct found_bug *bug = &record->bugs.items[i];
        begin_row(out, record);
        put_number(out, (double)bug->cpu_ms / 1000);
        put_number(out, bug->needs_guard);
        put_text(out, bug->id);
        put_text(out, bug->kind);
        put_text(out, bug->place);
        put_number(out, record->knows_reports ? (double)bug->is_reported : NAN);
        fputc('\n', out);
    }
}

void csv_write_bugs(FILE *out, const struct results *results)
{
    fputs("program,configuration,trial,cpu_seconds,needs_guard,bug,kind,place,reported\n", out);
    put_each(out, results, put_bugs);
}

static void put_curves(FILE *out, const struct record *record)
{
    for (unsigned step = 0; step <= RECORD_STEPS; step++) {
        begin_row(out, record);
        put_number(out, round((double)(record->budget_ms * step) / RECORD_STEPS) / 1000);
        for (int figure = 0; figure < CURVE_COUNT; figure++)
            put_number(out, (double)record->curves[figure][step]);
        put_number(out, (double)record_bugs_at(record, step));
        fputc('\n', out);
    }
}

void csv_write_curves(FILE *out, const struct results *results)
{
    fputs("program,configuration,trial,cpu_seconds,edges,sensitive_edges,bugs\n", out);
    put_each(out, results, put_curves);
}

static void put_pair(FILE *out, const struct results *results, size_t program, size_t first,
                     size_t second)
{
    const struct plan *plan = results->plan;
    const struct cell *a = results_cell(results, program, first);
    const struct cell *b = results_cell(results, program, second);

    for (enum measure measure = 0; a->n_done && b->n_done && measure < MEASURE_COUNT; measure++) {
        struct spread spread = results_spread(a, measure);
        struct rank_test test = results_test(a, b, measure);
        const double values[] = {spread.median,
                                 spread.lower_quartile,
                                 spread.upper_quartile,
                                 results_spread(b, measure).median,
                                 test.u,
                                 test.p,
                                 test.a12};
        fprintf(out, "%s,%s,%s,%s", plan->programs.items[program].name,
                plan->configurations.items[first].name, plan->configurations.items[second].name,
                measure_names[measure].column);
        for (size_t i = 0; i < COUNT_OF(values); i++)
            put_number(out, values[i]);
        fputc('\n', out);
    }
}

void csv_write_tests(FILE *out, const struct results *results)
{
    size_t width = results->plan->configurations.count;

    fputs("program,configuration,other,measure,median,lower_quartile,upper_quartile,other_median,"
          "u,p,a12\n",
          out);
    for (size_t program = 0; program < results->plan->programs.count; program++)
        for (size_t pair = 0; pair < width * width; pair++)
            if (pair / width != pair % width)
                put_pair(out, results, program, pair / width, pair % width);
}

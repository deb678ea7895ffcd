#include "compare/summary.h"

#include <math.h>
#include <string.h>

#include "report/html.h"

#define SIGNIFICANCE 0.05

static void add(struct table *table, char *text)
{
    array_push(&table->cells, text);
}

static void add_copy(struct table *table, const char *text)
{
    add(table, mem_strdup(text));
}

/* Takes `title` and `legend` over. `headings` is like "Name|Count". */
static struct table *begin_table(struct summary *summary, char *title, char *legend,
                                 const char *headings, size_t n_labels)
{
    array_push(&summary->tables, (struct table){.n_labels = n_labels});
    struct table *table = &summary->tables.items[summary->tables.count - 1];

    table->title = title;
    table->legend = legend;
    for (const char *at = headings; *at; at += *at == '|') {
        int length = (int)strcspn(at, "|");
        add(table, mem_printf("%.*s", length, at));
        at += length;
    }
    table->n_columns = table->cells.count;
    return table;
}

static struct label number(double value)
{
    struct label label = {"-"};

    if (value >= 100 || value == floor(value))
        return label_count((uint64_t)round(value));
    if (!isnan(value))
        snprintf(label.text, sizeof(label.text), "%.1f", value);
    return label;
}

static char *ratio(double part, double whole, const char *unit, double scale, int decimals)
{
    return whole > 0 && !isnan(part) ? mem_printf("%.*f%s", decimals, scale * part / whole, unit)
                                     : mem_strdup("-");
}

static char *p_value(double p)
{
    const char *mark = p < SIGNIFICANCE ? " *" : "";

    return p < 0.001 ? mem_printf("<0.001%s", mark) : mem_printf("%.3f%s", p, mark);
}

static void add_test(struct table *table, struct rank_test test, bool is_baseline)
{
    bool is_void = is_baseline || isnan(test.p);

    add(table, is_void ? mem_strdup("-") : mem_printf("%g", test.u));
    add(table, is_void ? mem_strdup("-") : p_value(test.p));
    add(table, is_void ? mem_strdup("-") : mem_printf("%.2f", test.a12));
}

static const char *baseline_name(const struct plan *plan)
{
    return plan->configurations.items[plan->baseline].name;
}

static void tabulate_measure(const struct results *results, enum measure measure,
                             struct summary *summary)
{
    const struct plan *plan = results->plan;
    struct table *table = begin_table(
        summary, mem_strdup(measure_names[measure].title),
        mem_printf("The ratio of medians, U, p and A12 are against %s.", baseline_name(plan)),
        "Program|Configuration|Trials|Median|Quartiles|Range|Ratio|U|p|A12", 2);

    for (size_t program = 0; program < plan->programs.count; program++) {
        const struct cell *baseline = results_cell(results, program, plan->baseline);
        for (size_t i = 0; i < plan->configurations.count; i++) {
            const struct cell *cell = results_cell(results, program, i);
            struct spread spread = results_spread(cell, measure);
            if (isnan(spread.median))
                continue;
            add_copy(table, plan->programs.items[program].name);
            add_copy(table, plan->configurations.items[i].name);
            add(table, mem_printf("%u", cell->n_done));
            add_copy(table, number(spread.median).text);
            add(table, mem_printf("%s-%s", number(spread.lower_quartile).text,
                                  number(spread.upper_quartile).text));
            add(table, mem_printf("%s-%s", number(spread.least).text, number(spread.most).text));
            add(table, ratio(spread.median, results_spread(baseline, measure).median, "", 1, 2));
            add_test(table, results_test(cell, baseline, measure), cell == baseline);
        }
    }
}

static void add_bug_row(struct table *table, const struct results *results, size_t program,
                        size_t configuration, const struct found_bug *bug)
{
    const struct plan *plan = results->plan;
    sample times = results_times(results_cell(results, program, configuration), bug->id);
    sample baseline = results_times(results_cell(results, program, plan->baseline), bug->id);
    sample found = {0};

    for (size_t i = 0; i < times.count; i++)
        if (isfinite(times.items[i]))
            array_push(&found, times.items[i]);
    struct spread spread = ranks_spread(&found);
    add_copy(table, plan->programs.items[program].name);
    add(table, mem_printf("%.8s %s at %s", bug->id, bug->kind, bug->place));
    add_copy(table, plan->configurations.items[configuration].name);
    add(table, mem_printf("%zu of %zu", found.count, times.count));
    add_copy(table, number(spread.median).text);
    add(table, found.count
                   ? mem_printf("%s-%s", number(spread.least).text, number(spread.most).text)
                   : mem_strdup("-"));
    add_test(table, ranks_test(&baseline, &times), configuration == plan->baseline);
    array_free(&times);
    array_free(&baseline);
    array_free(&found);
}

static void tabulate_bugs(const struct results *results, struct summary *summary)
{
    const struct plan *plan = results->plan;
    struct table *table = begin_table(
        summary, mem_strdup("Time to each bug"),
        mem_printf("In CPU seconds, over the trials that found it. The test counts the others as "
                   "the slowest, and A12 is the chance to be sooner than %s.",
                   baseline_name(plan)),
        "Program|Bug|Configuration|Found in|Median|Range|U|p|A12", 3);

    for (size_t program = 0; program < plan->programs.count; program++) {
        bug_list bugs = {0};
        for (size_t i = 0; i < plan->configurations.count; i++)
            results_add_bugs(results_cell(results, program, i), &bugs);
        for (size_t k = 0; k < bugs.count; k++)
            for (size_t i = 0; i < plan->configurations.count; i++)
                if (results_cell(results, program, i)->n_done)
                    add_bug_row(table, results, program, i, bugs.items[k]);
        array_free(&bugs);
    }
}

struct total {
    size_t n_programs, n_bugs, n_better, n_worse;
    double mean_bugs, log_ratios, accounting_ms, culling_ms;
};

static void add_to_total(struct total *total, const struct cell *cell, const struct cell *baseline)
{
    struct rank_test test = results_test(cell, baseline, MEASURE_EDGES);
    bug_list bugs = {0};

    results_add_bugs(cell, &bugs);
    total->n_programs++;
    total->n_bugs += bugs.count;
    total->mean_bugs += results_spread(cell, MEASURE_BUGS).mean;
    total->log_ratios += log(results_spread(cell, MEASURE_EDGES).median /
                             results_spread(baseline, MEASURE_EDGES).median);
    total->n_better += test.p < SIGNIFICANCE && test.a12 > 0.5;
    total->n_worse += test.p < SIGNIFICANCE && test.a12 < 0.5;
    for (unsigned i = 0; i < cell->size; i++) {
        if (!cell->trials[i])
            continue;
        const uint64_t *figures = cell->trials[i]->figures;
        total->accounting_ms += (double)figures[FIGURE_ACCOUNTING_MS];
        total->culling_ms += (double)(figures[FIGURE_ACCOUNTING_MS] + figures[FIGURE_COVER_MS]);
    }
    array_free(&bugs);
}

static void tabulate_totals(const struct results *results, struct summary *summary)
{
    const struct plan *plan = results->plan;
    struct table *table = begin_table(
        summary, mem_strdup("All programs"),
        mem_printf("Edges is the geometric mean of the ratios to %s. More and Fewer count the "
                   "programs on which edges differ with p below %g. Accounting is the share of "
                   "the time under that rule of culling.",
                   baseline_name(plan), SIGNIFICANCE),
        "Configuration|Programs|Edges|More|Fewer|Bugs in a mean trial|Bugs in any|Accounting", 1);

    for (size_t i = 0; i < plan->configurations.count; i++) {
        struct total total = {0};
        for (size_t program = 0; program < plan->programs.count; program++)
            if (results_cell(results, program, i)->n_done)
                add_to_total(&total, results_cell(results, program, i),
                             results_cell(results, program, plan->baseline));
        if (total.n_programs == 0)
            continue;
        add_copy(table, plan->configurations.items[i].name);
        add_copy(table, label_count(total.n_programs).text);
        add(table, ratio(exp(total.log_ratios / (double)total.n_programs), 1, "", 1, 3));
        bool is_tested = i != plan->baseline && !isnan(total.log_ratios);
        add_copy(table, is_tested ? label_count(total.n_better).text : "-");
        add_copy(table, is_tested ? label_count(total.n_worse).text : "-");
        add(table, mem_printf("%.1f", total.mean_bugs));
        add_copy(table, label_count(total.n_bugs).text);
        add(table, ratio(total.accounting_ms, total.culling_ms, "%", 100, 0));
    }
}

static char *grid_entry(const struct cell *cell, const struct cell *baseline, enum measure measure)
{
    struct spread spread = results_spread(cell, measure);
    const char *mark = results_test(cell, baseline, measure).p < SIGNIFICANCE ? "* " : "";
    bug_list bugs = {0};

    if (measure == MEASURE_REPORTED && !isnan(spread.median))
        return mem_printf("%s%.1f", mark, spread.mean);
    if (measure != MEASURE_BUGS || cell->n_done == 0)
        return mem_printf("%s%s", mark, number(spread.median).text);
    results_add_bugs(cell, &bugs);
    char *entry = mem_printf("%s%.1f (%zu)", mark, spread.mean, bugs.count);
    array_free(&bugs);
    return entry;
}

/* A row for each program and a column for each configuration, as papers have them. */
static void tabulate_grid(const struct results *results, enum measure measure, const char *legend,
                          struct summary *summary)
{
    const struct plan *plan = results->plan;
    const char *title = measure_names[measure].title;
    struct table *table = begin_table(
        summary, mem_printf("%s at a glance", title),
        mem_printf("%s The test is against %s.", legend, baseline_name(plan)), title, 1);

    for (size_t i = 0; i < plan->configurations.count; i++)
        add_copy(table, plan->configurations.items[i].name);
    table->n_columns = table->cells.count;
    for (size_t program = 0; program < plan->programs.count; program++) {
        add_copy(table, plan->programs.items[program].name);
        for (size_t i = 0; i < plan->configurations.count; i++)
            add(table, grid_entry(results_cell(results, program, i),
                                  results_cell(results, program, plan->baseline), measure));
    }
}

static void tabulate_kept(const struct results *results, struct summary *summary)
{
    const struct plan *plan = results->plan;
    struct table *table = begin_table(
        summary, mem_strdup("Kept of the judge's result"),
        mem_strdup("A program's mean as a share of that which the same configuration reaches when "
                   "it fuzzes the judge itself."),
        "Program|Judge|Configuration|Edges|Sensitive edges|Bugs|Speed", 3);

    for (size_t program = 0; program < plan->programs.count; program++) {
        size_t judge = plan->programs.items[program].judge;
        for (size_t i = 0; judge != program && i < plan->configurations.count; i++) {
            const struct cell *cell = results_cell(results, program, i);
            if (cell->n_done == 0)
                continue;
            add_copy(table, plan->programs.items[program].name);
            add_copy(table, plan->programs.items[judge].name);
            add_copy(table, plan->configurations.items[i].name);
            for (enum measure measure = 0; measure <= MEASURE_SPEED; measure++)
                add(table, ratio(results_spread(cell, measure).mean,
                                 results_spread(results_cell(results, judge, i), measure).mean, "%",
                                 100, 1));
        }
    }
}

void summary_make(const struct results *results, struct summary *out)
{
    *out = (struct summary){0};
    summary_describe(results, out);
    tabulate_totals(results, out);
    tabulate_kept(results, out);
    tabulate_grid(results, MEASURE_EDGES, "Medians.", out);
    tabulate_grid(results, MEASURE_BUGS, "Means, and in brackets the bugs of all trials together.",
                  out);
    tabulate_grid(results, MEASURE_REPORTED,
                  "Means of the bugs that the fuzzer itself saved as crashes.", out);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        tabulate_measure(results, measure, out);
    tabulate_bugs(results, out);
}

void summary_free(struct summary *summary)
{
    for (size_t i = 0; i < summary->tables.count; i++) {
        free(summary->tables.items[i].title);
        free(summary->tables.items[i].legend);
        strings_free(&summary->tables.items[i].cells);
    }
    array_free(&summary->tables);
    strings_free(&summary->caveats);
    free(summary->setting);
}

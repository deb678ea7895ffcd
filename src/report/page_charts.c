/* The campaign over time. Each instance is placed by its own run time. */
#include <math.h>

#include "report/page.h"

#define MOST_INTERVALS 240
#define LEAST_INTERVAL_S 5 /* that of the rows in `plot_data` */

enum combination {
    COMBINE_SUM,
    COMBINE_MOST,
    COMBINE_LEAST,
};

/* Between two rows the value is interpolated; after the last it stays. */
static double value_at(const curve *plot, double seconds)
{
    size_t low = 0, high = plot->count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (plot->items[middle].seconds <= seconds)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == plot->count)
        return low ? plot->items[low - 1].value : 0;
    struct point before = low ? plot->items[low - 1] : (struct point){0}, after = plot->items[low];
    return before.value + (after.value - before.value) * (seconds - before.seconds) /
                              (after.seconds - before.seconds);
}

static double duration_of(const struct history *history)
{
    double seconds = 1;

    for (size_t i = 0; i < history->n_ours; i++) {
        const curve *runs = &history->instances.items[i].plots[PLOTTED_RUNS];
        if (runs->count > 0)
            seconds = fmax(seconds, runs->items[runs->count - 1].seconds);
    }
    return seconds;
}

static curve combine(const struct history *history, int plotted, enum combination how)
{
    double duration = duration_of(history);
    int n_intervals = (int)fmin(ceil(duration / LEAST_INTERVAL_S), MOST_INTERVALS);
    curve combined = {0};

    for (int step = 0; step <= n_intervals; step++) {
        struct point point = {.seconds = duration * step / n_intervals};
        for (size_t i = 0; i < history->n_ours; i++) {
            double value = value_at(&history->instances.items[i].plots[plotted], point.seconds);
            if (how == COMBINE_SUM || i == 0)
                point.value += value;
            else
                point.value = (how == COMBINE_MOST ? fmax : fmin)(point.value, value);
        }
        array_push(&combined, point);
    }
    return combined;
}

static void draw_and_free(FILE *out, const char *title, struct series *series, size_t count,
                          bool steps)
{
    chart_draw(out, &(struct chart){title, series, count, steps});
    for (size_t i = 0; i < count; i++)
        series_free(&series[i]);
}

static void draw_edges(FILE *out, const struct history *history)
{
    struct series series[CHART_COLOURS] = {0};

    if (history->n_ours > CHART_COLOURS) {
        series[0] = (struct series){"best instance",
                                    .points = combine(history, PLOTTED_EDGES, COMBINE_MOST)};
        series[1] = (struct series){"worst instance",
                                    .points = combine(history, PLOTTED_EDGES, COMBINE_LEAST)};
        draw_and_free(out, "Edges", series, 2, false);
        return;
    }
    for (size_t i = 0; i < history->n_ours; i++) {
        const struct instance *instance = &history->instances.items[i];
        series[i] = (struct series){history->n_ours > 1 ? instance->name : "edges",
                                    .points = instance->plots[PLOTTED_EDGES]};
    }
    chart_draw(out, &(struct chart){"Edges", series, .n_series = history->n_ours});
}

static void draw_sensitive(FILE *out, const struct history *history)
{
    static const char *const names[METRIC_COUNT] = {"func", "loop", "bb"};
    struct series series[METRIC_COUNT];

    /* These are the colours that page.css gives the metrics. */
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        series[metric] =
            (struct series){names[metric], chart_colour((size_t)metric + 1),
                            .points = combine(history, PLOTTED_SENSITIVE + metric, COMBINE_MOST)};
    draw_and_free(out, history->n_ours > 1 ? "Sensitive edges, best instance" : "Sensitive edges",
                  series, METRIC_COUNT, false);
}

static void draw_speed(FILE *out, const struct history *history)
{
    struct series speed = {history->n_ours > 1 ? "all instances, at the end" : "at the end",
                           .points = combine(history, PLOTTED_RUNS, COMBINE_SUM)};
    struct point *points = speed.points.items;

    for (size_t i = speed.points.count - 1; i > 0; i--)
        points[i].value = fmax(points[i].value - points[i - 1].value, 0) /
                          (points[i].seconds - points[i - 1].seconds);
    points[0].value = points[1].value;
    draw_and_free(out, "Runs a second", &speed, 1, false);
}

static int by_time(const void *left, const void *right)
{
    const struct point *a = left, *b = right;

    return (a->seconds > b->seconds) - (a->seconds < b->seconds);
}

/* What no journal dates, as another fuzzer's crash, counts from the start. */
static void add_event(curve *events, const struct input_meta *meta)
{
    array_push(events, (struct point){.seconds = meta ? (double)meta->time_ms / 1000 : 0});
}

/* Turns the times of events into their count so far, from the start to the end. */
static void count_events(curve *events, double duration)
{
    add_event(events, NULL);
    sort_array(events, by_time);
    for (size_t i = 0; i < events->count; i++)
        events->items[i].value = (double)i;
    struct point last = events->items[events->count - 1];
    array_push(events, (struct point){fmax(duration, last.seconds), last.value});
}

/* Saved crashes can be hundreds for one bug, so they stand in only if the bugs are not known. */
static void draw_bugs(FILE *out, const struct history *history,
                      const struct first_finds *first_finds)
{
    struct series found = {first_finds->is_triaged ? "bugs" : "crashes", .colour = "#d0453c"};

    for (size_t i = 0; first_finds->is_triaged && i < first_finds->triage.bugs.count; i++)
        add_event(&found.points, first_finds->first[i].meta);
    for (size_t i = 0; !first_finds->is_triaged && i < history->n_ours; i++) {
        const struct instance *instance = &history->instances.items[i];
        const struct saved_files *crashes = &instance->saved[SAVED_CRASHES];
        for (size_t k = 0; k < crashes->files.count; k++)
            add_event(&found.points,
                      journal_find(&instance->journal, SAVED_CRASHES, crashes->files.items[k].id));
    }
    count_events(&found.points, duration_of(history));
    draw_and_free(out, first_finds->is_triaged ? "Bugs" : "Saved crashes", &found, 1, true);
}

void page_charts(FILE *out, const struct history *history, const struct first_finds *first_finds)
{
    fputs("<section id=\"progress\" class=\"charts\">\n", out);
    draw_edges(out, history);
    draw_sensitive(out, history);
    draw_speed(out, history);
    draw_bugs(out, history, first_finds);
    fputs("</section>\n", out);
}

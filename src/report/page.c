#include "report/page.h"

#include <string.h>
#include <time.h>

#include "base/version.h"
#include "report/html.h"

static const char *tracer_phrase(const struct history *history)
{
    const char *first = history->instances.items[0].stats.tracer;

    for (size_t i = 1; i < history->n_ours; i++) {
        const char *tracer = history->instances.items[i].stats.tracer;
        if (tracer[0] && strcmp(tracer, first) != 0)
            return "several tracers";
    }
    if (strcmp(first, "soft") == 0)
        return "soft tracer";
    return strcmp(first, "pt") == 0 ? "Intel PT" : "tracer not recorded yet";
}

/* The list of files under Coverage gives the program's whole path. */
static void put_command(FILE *out, const struct manifest *manifest)
{
    html_printf(out, "<code>%s", file_name(manifest->target.argv[0]));
    for (size_t i = 1; manifest->target.argv[i]; i++)
        html_printf(out, " %s", manifest->target.argv[i]);
    fputs("</code>", out);
}

static void put_heading(FILE *out, const struct history *history, bool has_coverage)
{
    const struct manifest *manifest = &history->instances.items[0].manifest;
    time_t updated = (time_t)MIN(history->total.last_update, UINT32_MAX);
    bool is_running = false;
    char date[32];

    for (size_t i = 0; i < history->n_ours; i++)
        is_running |= history->instances.items[i].is_running;
    strftime(date, sizeof(date), ", as of %F %H:%M UTC", gmtime_r(&updated, &(struct tm){0}));
    html_printf(out, "<h1>%s</h1>\n<p class=\"soft\">", file_name(manifest->target.argv[0]));
    put_command(out, manifest);
    html_printf(out, " &middot; %s &middot; %s%s</p>\n", tracer_phrase(history),
                is_running ? "running" : "stopped", updated ? date : "");
    fputs("<nav><a href=\"#progress\">Progress</a> <a href=\"#bugs\">Bugs</a> ", out);
    if (has_coverage && page_has_target(history))
        fputs("<a href=\"#target\">Target</a> ", out);
    if (page_has_fields(history))
        fputs("<a href=\"#fields\">Checksums and lengths</a> ", out);
    if (has_coverage)
        fputs("<a href=\"#frontier\">One branch away</a> <a href=\"#coverage\">Coverage</a> ", out);
    fputs("<a href=\"#instances\">Instances</a></nav>\n", out);
    for (size_t i = 0; i < history->notices.count; i++)
        html_printf(out, "<p class=\"notice\">%s</p>\n", history->notices.items[i]);
}

static void put_tiles(FILE *out, const struct history *history,
                      const struct first_finds *first_finds)
{
    const struct stats *total = &history->total;
    bool are_several = history->n_ours > 1;
    char detail[96];

    fputs("<div class=\"tiles\">\n", out);
    snprintf(detail, sizeof(detail), "crashes %s, hangs %s", label_count(total->saved_crashes).text,
             label_count(total->saved_hangs).text);
    html_tile(out, "Bugs",
              first_finds->is_triaged ? label_count(first_finds->triage.bugs.count).text : "?",
              detail);
    snprintf(detail, sizeof(detail), "%.1f%% stable", total->stability);
    html_tile(out, are_several ? "Edges, best instance" : "Edges",
              label_count(total->edges_found).text, detail);
    snprintf(detail, sizeof(detail), "%s hold records", label_count(total->record_holders).text);
    html_tile(out, are_several ? "Largest queue" : "Queue", label_count(total->corpus_count).text,
              detail);
    snprintf(detail, sizeof(detail), "%s a second", label_brief(total->execs_per_sec).text);
    html_tile(out, "Runs", label_brief((double)total->execs_done).text, detail);
    snprintf(detail, sizeof(detail), "%zu instance%s", history->n_ours, are_several ? "s" : "");
    html_tile(out, "Run time", label_duration((double)total->run_time).text, detail);
    snprintf(detail, sizeof(detail), "%s decoder mismatches",
             label_count(total->decoder_mismatches).text);
    html_tile(out, "Damaged traces", label_count(total->traces_damaged).text, detail);
    fputs("</div>\n", out);
}

static void put_instance(FILE *out, const struct instance *instance)
{
    const struct stats *stats = &instance->stats;

    html_printf(out, "<tr><td>%s</td><td>%s</td>", instance->name,
                instance->is_running ? "running" : "stopped");
    if (instance->is_ours) {
        html_printf(out, "<td>%s %s</td><td>%s</td><td>", stats->tracer, stats->exec_mode,
                    stats->metric);
        put_command(out, &instance->manifest);
        fputs("</td>", out);
    } else {
        fputs("<td colspan=\"3\" class=\"soft\">another fuzzer</td>", out);
    }
    html_printf(out, "<td class=\"n\">%s</td>", label_duration((double)stats->run_time).text);
    html_count_cell(out, stats->execs_done);
    html_count_cell(out, stats->corpus_count);
    html_count_cell(out, stats->edges_found);
    html_count_cell(out, stats->saved_crashes);
    html_count_cell(out, stats->saved_hangs);
    fputs("</tr>\n", out);
}

static void put_instances(FILE *out, const struct history *history)
{
    fputs("<section id=\"instances\">\n<h2>Instances</h2>\n", out);
    html_begin_table(
        out, TABLE_PLAIN,
        "Name|State|Tracer|Metric|Command|>Run time|>Runs|>Queue|>Edges|>Crashes|>Hangs");
    for (size_t i = 0; i < history->instances.count; i++)
        put_instance(out, &history->instances.items[i]);
    html_end_table(out);
    fputs("</section>\n", out);
}

void page_write(FILE *out, const struct history *history, const struct first_finds *first_finds,
                const struct block_coverage *blocks)
{
    const char *program = history->instances.items[0].manifest.target.argv[0];
    char *title = mem_printf("%s: ptortoise report", file_name(program));
    bool has_coverage = blocks->modules.count > 0;

    html_begin_page(out, title);
    put_heading(out, history, has_coverage);
    put_tiles(out, history, first_finds);
    page_charts(out, history, first_finds);
    page_bugs(out, history, first_finds);
    if (has_coverage && page_has_target(history))
        page_target(out, history, blocks);
    if (page_has_fields(history))
        page_fields(out, history);
    if (has_coverage) {
        page_frontier(out, blocks);
        page_coverage(out, blocks);
    }
    put_instances(out, history);
    fputs("<p class=\"soft\">Written by ptortoise " PTORTOISE_VERSION ".</p>\n", out);
    html_end_page(out);
    free(title);
}

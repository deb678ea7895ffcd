#include "store/stats.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/version.h"

enum kind {
    COUNT,
    RATE,
    PERCENT,
    TEXT,
};

/* How the figures of several workers become one. */
enum merge {
    FIRST,
    SUM,
    MOST,
    LEAST,
};

struct stats_key {
    const char *key;
    size_t offset;
    enum kind kind;
    enum merge merge;
};

/* clang-format off */
#define NAMED(key, member, kind, merge) {key, offsetof(struct stats, member), kind, merge}
#define FIGURE(member, kind, merge) NAMED(#member, member, kind, merge)
/* clang-format on */

static const struct stats_key figures[] = {
    FIGURE(start_time, COUNT, LEAST),
    FIGURE(last_update, COUNT, MOST),
    FIGURE(run_time, COUNT, MOST),
    FIGURE(fuzzer_pid, COUNT, FIRST),
    FIGURE(cycles_done, COUNT, LEAST),
    FIGURE(cycles_wo_finds, COUNT, LEAST),
    FIGURE(execs_done, COUNT, SUM),
    FIGURE(execs_per_sec, RATE, SUM),
    FIGURE(execs_ps_last_min, RATE, SUM),
    FIGURE(execs_ps_now, RATE, SUM),
    FIGURE(corpus_count, COUNT, MOST),
    FIGURE(corpus_favored, COUNT, MOST),
    FIGURE(corpus_found, COUNT, SUM),
    FIGURE(corpus_imported, COUNT, SUM),
    FIGURE(max_depth, COUNT, MOST),
    FIGURE(cur_item, COUNT, FIRST),
    FIGURE(pending_favs, COUNT, MOST),
    FIGURE(pending_total, COUNT, MOST),
    FIGURE(stability, PERCENT, LEAST),
    FIGURE(bitmap_cvg, PERCENT, MOST),
    FIGURE(saved_crashes, COUNT, SUM),
    FIGURE(saved_hangs, COUNT, SUM),
    FIGURE(last_find, COUNT, MOST),
    FIGURE(last_crash, COUNT, MOST),
    FIGURE(last_hang, COUNT, MOST),
    FIGURE(exec_timeout, COUNT, MOST),
    FIGURE(edges_found, COUNT, MOST),
    FIGURE(edges_unstable, COUNT, MOST),
    FIGURE(afl_banner, TEXT, FIRST),
    FIGURE(tracer, TEXT, FIRST),
    FIGURE(exec_mode, TEXT, FIRST),
    FIGURE(metric, TEXT, FIRST),
    FIGURE(power_schedule, TEXT, FIRST),
    FIGURE(culling, TEXT, FIRST),
    FIGURE(stage, TEXT, FIRST),
    FIGURE(traces_damaged, COUNT, SUM),
    NAMED("traces_truncated", traces_by_quality[TRACE_TRUNCATED], COUNT, SUM),
    NAMED("traces_gapped", traces_by_quality[TRACE_GAPPED], COUNT, SUM),
    NAMED("traces_desynced", traces_by_quality[TRACE_DESYNCED], COUNT, SUM),
    FIGURE(decoder_mismatches, COUNT, SUM),
    FIGURE(total_crashes, COUNT, SUM),
    FIGURE(total_timeouts, COUNT, SUM),
    FIGURE(unconfirmed_crashes, COUNT, SUM),
    NAMED("sensitive_func", sensitive[METRIC_FUNC], COUNT, MOST),
    NAMED("sensitive_loop", sensitive[METRIC_LOOP], COUNT, MOST),
    NAMED("sensitive_bb", sensitive[METRIC_BB], COUNT, MOST),
    FIGURE(record_holders, COUNT, MOST),
    FIGURE(target, TEXT, FIRST),
    FIGURE(target_distance, COUNT, LEAST),
    FIGURE(target_entries, COUNT, MOST),
    NAMED("solve_execs", solve.execs, COUNT, SUM),
    NAMED("solve_probes", solve.probes, COUNT, SUM),
    NAMED("solve_finds", solve.finds, COUNT, SUM),
    NAMED("solve_ms", solve.ms, COUNT, SUM),
    NAMED("bounds_execs", bounds.execs, COUNT, SUM),
    NAMED("bounds_probes", bounds.probes, COUNT, SUM),
    NAMED("bounds_finds", bounds.finds, COUNT, SUM),
    NAMED("bounds_ms", bounds.ms, COUNT, SUM),
    FIGURE(mend_execs, COUNT, SUM),
    FIGURE(mend_ms, COUNT, SUM),
    FIGURE(most_checksums, COUNT, MOST),
    FIGURE(most_lengths, COUNT, MOST),
    FIGURE(most_offsets, COUNT, MOST),
    FIGURE(checksum_kinds, TEXT, MOST),
    NAMED("accounting_ms", culling_ms[CULLING_ACCOUNTING], COUNT, SUM),
    NAMED("cover_ms", culling_ms[CULLING_COVER], COUNT, SUM),
    FIGURE(run_time_ms, COUNT, MOST),
};

static void *place_of(const struct stats *stats, const struct stats_key *figure)
{
    return (char *)stats + figure->offset;
}

/* afl-whatsup loads the file as shell, and afl-plot puts the banner in HTML. */
void stats_set_text(char field[STATS_TEXT_SIZE], const char *text)
{
    size_t length = strnlen(text, STATS_TEXT_SIZE - 1);

    for (size_t i = 0; i < length; i++)
        field[i] =
            (char)(isalnum((unsigned char)text[i]) || strchr(" ._+-,/@=", text[i]) ? text[i] : '_');
    field[length] = '\0';
}

char *stats_format(const struct stats *stats, const char *command_line)
{
    char *text = NULL, *one_line = text_printable(command_line);
    size_t size;
    FILE *out = mem_stream(&text, &size);

    for (const struct stats_key *figure = figures; figure < figures + COUNT_OF(figures); figure++) {
        const void *value = place_of(stats, figure);
        fprintf(out, "%-17s : ", figure->key);
        if (figure->kind == COUNT)
            fprintf(out, "%" PRIu64 "\n", *(const uint64_t *)value);
        else if (figure->kind == TEXT)
            fprintf(out, "%s\n", (const char *)value);
        else
            fprintf(out, "%.2f%s\n", *(const double *)value, figure->kind == PERCENT ? "%" : "");
    }
    fprintf(out, "%-17s : %s\n", "afl_version", "ptortoise-" PTORTOISE_VERSION);
    fprintf(out, "%-17s : %s\n", "command_line", one_line);
    fclose(out);
    free(one_line);
    return text;
}

static void parse_value(void *place, enum kind kind, const char *text)
{
    uint64_t count;

    if (kind == TEXT)
        stats_set_text(place, text);
    else if (kind != COUNT)
        *(double *)place = strtod(text, NULL);
    else if (text_to_u64(text, &count))
        *(uint64_t *)place = count;
}

void stats_parse(struct stats *stats, char *text)
{
    while (text) {
        char *value = strsep(&text, "\r\n");
        char *key = strsep(&value, ":");
        if (!value)
            continue;
        key[strcspn(key, " ")] = '\0';
        for (size_t i = 0; i < COUNT_OF(figures); i++)
            if (strcmp(key, figures[i].key) == 0)
                parse_value(place_of(stats, &figures[i]), figures[i].kind,
                            value + strspn(value, " "));
    }
}

#define MERGED(merge, a, b) ((merge) == SUM ? (a) + (b) : (merge) == MOST ? MAX(a, b) : MIN(a, b))

void stats_merge(struct stats *total, const struct stats *worker)
{
    for (const struct stats_key *figure = figures; figure < figures + COUNT_OF(figures); figure++) {
        void *to = place_of(total, figure);
        const void *from = place_of(worker, figure);
        if (figure->merge == FIRST)
            continue;
        if (figure->kind == COUNT)
            *(uint64_t *)to = MERGED(figure->merge, *(uint64_t *)to, *(const uint64_t *)from);
        else if (figure->kind == TEXT)
            memmove(to, strlen(from) > strlen(to) ? from : to, STATS_TEXT_SIZE);
        else
            *(double *)to = MERGED(figure->merge, *(double *)to, *(const double *)from);
    }
}

/* AFL++'s columns, which its tools read by position, and then ours. */
const char stats_plot_header[] =
    "# relative_time, cycles_done, cur_item, corpus_count, pending_total, pending_favs, map_size, "
    "saved_crashes, saved_hangs, max_depth, execs_per_sec, total_execs, edges_found, "
    "sensitive_func, sensitive_loop, sensitive_bb, accounting_ms, cover_ms\n";

char *stats_plot_row(const struct stats *s)
{
    return mem_printf("%" PRIu64 ", %" PRIu64 ", %" PRIu64 ", %" PRIu64 ", %" PRIu64 ", %" PRIu64
                      ", %.2f%%, %" PRIu64 ", %" PRIu64 ", %" PRIu64 ", %.2f, %" PRIu64 ", %" PRIu64
                      ", %" PRIu64 ", %" PRIu64 ", %" PRIu64 ", %" PRIu64 ", %" PRIu64 "\n",
                      s->run_time, s->cycles_done, s->cur_item, s->corpus_count, s->pending_total,
                      s->pending_favs, s->bitmap_cvg, s->saved_crashes, s->saved_hangs,
                      s->max_depth, s->execs_ps_now, s->execs_done, s->edges_found,
                      s->sensitive[METRIC_FUNC], s->sensitive[METRIC_LOOP], s->sensitive[METRIC_BB],
                      s->culling_ms[CULLING_ACCOUNTING], s->culling_ms[CULLING_COVER]);
}

#include "cli/status_frame.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/memory.h"
#include "base/version.h"
#include "fuzz/schedule/schedule.h"
#include "run/distances.h"

#define FULL_WIDTH 80
#define FULL_HEIGHT 24
#define LABEL_WIDTH 15
#define PANEL_WIDTH 39
#define PANEL_LINES 5
#define BAR_WIDTH 10

enum style {
    PLAIN,
    DIM,
    STRONG,
    HEADING,
    GOOD,
    WORRYING,
    ALARMING,
};

struct panel {
    const char *title;
    struct {
        const char *label;
        char value[96];
        enum style style;
    } lines[PANEL_LINES];
    size_t count;
};

struct pen {
    const struct frame *frame;
    FILE *out;
    unsigned row, column;
};

struct brief brief_count(uint64_t count)
{
    struct brief brief;

    if (count < 100000)
        snprintf(brief.text, sizeof(brief.text), "%" PRIu64, count);
    else if (count < 1000000)
        snprintf(brief.text, sizeof(brief.text), "%" PRIu64 "k", count / 1000);
    else if (count < 1000000000)
        snprintf(brief.text, sizeof(brief.text), "%.2fM", (double)count / 1e6);
    else
        snprintf(brief.text, sizeof(brief.text), "%.2fG", (double)count / 1e9);
    return brief;
}

struct brief brief_duration(uint64_t seconds)
{
    unsigned s = seconds % 60, m = seconds / 60 % 60, h = seconds / 3600 % 24;
    unsigned days = (unsigned)MIN(seconds / 86400, 99999);
    struct brief brief;

    if (days)
        snprintf(brief.text, sizeof(brief.text), "%ud %02uh %02um", days, h, m);
    else if (h)
        snprintf(brief.text, sizeof(brief.text), "%uh %02um %02us", h, m, s);
    else if (m)
        snprintf(brief.text, sizeof(brief.text), "%um %02us", m, s);
    else
        snprintf(brief.text, sizeof(brief.text), "%us", s);
    return brief;
}

struct brief brief_nearness(const struct stats *stats)
{
    struct brief brief = {"no known way yet"};

    if (stats->target_entries)
        snprintf(brief.text, sizeof(brief.text), "reached by %u", (unsigned)stats->target_entries);
    else if (stats->target_distance < DISTANCE_UNKNOWN)
        snprintf(brief.text, sizeof(brief.text), "%u step%s away", (unsigned)stats->target_distance,
                 stats->target_distance == 1 ? "" : "s");
    return brief;
}

/* The panels */

__attribute__((format(printf, 4, 5))) static void add(struct panel *panel, const char *label,
                                                      enum style style, const char *format, ...)
{
    va_list args;

    panel->lines[panel->count].label = label;
    panel->lines[panel->count].style = style;
    va_start(args, format);
    vsnprintf(panel->lines[panel->count++].value, sizeof(panel->lines[0].value), format, args);
    va_end(args);
}

static void add_last(struct panel *panel, const char *label, const struct stats *s, uint64_t when)
{
    if (when)
        add(panel, label, PLAIN, "%s ago",
            brief_duration(s->last_update - MIN(when, s->last_update)).text);
    else
        add(panel, label, PLAIN, "none yet");
}

static double percent(uint64_t part, uint64_t whole)
{
    return 100.0 * (double)part / (double)MAX(whole, 1);
}

static struct panel campaign_panel(const struct stats *s)
{
    struct panel panel = {.title = "campaign"};

    add(&panel, "run time", PLAIN, "%s", brief_duration(s->run_time).text);
    add(&panel, "speed", s->execs_ps_now < 100 && s->run_time > 0 ? WORRYING : STRONG,
        "%.0f runs/s", s->execs_ps_now);
    add(&panel, "runs", PLAIN, "%s, limit %" PRIu64 " ms", brief_count(s->execs_done).text,
        s->exec_timeout);
    add(&panel, "now", PLAIN, "%s on entry %" PRIu64, s->stage, s->cur_item);
    add(&panel, "cycles", PLAIN, "%s, %s without finds", brief_count(s->cycles_done).text,
        brief_count(s->cycles_wo_finds).text);
    return panel;
}

static struct panel findings_panel(const struct stats *s, size_t n_bugs)
{
    struct panel panel = {.title = "findings"};

    add(&panel, "crashes", s->saved_crashes ? ALARMING : PLAIN, "%" PRIu64 " saved of %s",
        s->saved_crashes, brief_count(MAX(s->total_crashes, s->saved_crashes)).text);
    add(&panel, "bugs",
        n_bugs                   ? ALARMING
        : s->unconfirmed_crashes ? WORRYING
                                 : PLAIN,
        "%zu, %" PRIu64 " unconfirmed", n_bugs, s->unconfirmed_crashes);
    add_last(&panel, "last crash", s, s->last_crash);
    add(&panel, "hangs", s->saved_hangs ? WORRYING : PLAIN, "%" PRIu64 " saved of %s",
        s->saved_hangs, brief_count(MAX(s->total_timeouts, s->saved_hangs)).text);
    add_last(&panel, "last hang", s, s->last_hang);
    return panel;
}

static struct panel queue_panel(const struct stats *s)
{
    struct panel panel = {.title = "queue"};

    add(&panel, "entries", STRONG, "%" PRIu64 ", %" PRIu64 " pending", s->corpus_count,
        s->pending_total);
    add_last(&panel, "last find", s, s->last_find);
    add(&panel, "found", PLAIN, "%" PRIu64 ", imported %" PRIu64, s->corpus_found,
        s->corpus_imported);
    add(&panel, "generations", PLAIN, "%" PRIu64, s->max_depth);
    return panel;
}

static struct panel tracing_panel(const struct stats *s)
{
    struct panel panel = {.title = "tracing"};

    add(&panel, "edges", STRONG, "%" PRIu64 ", %.1f%% of blocks", s->edges_found, s->bitmap_cvg);
    add(&panel, "stability", s->stability < 90 ? WORRYING : PLAIN, "%.2f%%", s->stability);
    add(&panel, "damaged traces", s->traces_damaged > s->execs_done / 100 ? WORRYING : PLAIN,
        "%s (%.2f%%)", brief_count(s->traces_damaged).text,
        percent(s->traces_damaged, s->execs_done));
    add(&panel, "mismatches", s->decoder_mismatches ? ALARMING : PLAIN, "%" PRIu64 " with libipt",
        s->decoder_mismatches);
    return panel;
}

static struct panel sensitive_panel(const struct frame *frame)
{
    static const char *const labels[METRIC_COUNT] = {"func (calls)", "loop", "bb (memory)"};
    const struct stats *s = frame->stats;
    struct panel panel = {.title = "sensitive edges reached"};

    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        double share = percent(s->sensitive[metric], s->edges_found);
        char bar[BAR_WIDTH * sizeof("█")] = "", *end = bar;
        for (int i = 0; i < BAR_WIDTH; i++) {
            bool filled = share > 100.0 * i / BAR_WIDTH;
            end = stpcpy(end, frame->unicode ? (filled ? "█" : "░") : (filled ? "#" : "."));
        }
        add(&panel, labels[metric], PLAIN, "%-6" PRIu64 " %s %2.0f%%", s->sensitive[metric], bar,
            share);
    }
    return panel;
}

static struct panel accounting_panel(const struct stats *s)
{
    uint64_t accounting_ms = s->culling_ms[CULLING_ACCOUNTING];
    uint64_t cover_ms = s->culling_ms[CULLING_COVER];
    struct panel panel = {.title = "coverage accounting"};
    bool by_records = strcmp(s->culling, culling_name(CULLING_ACCOUNTING)) == 0;

    add(&panel, "culling", by_records ? GOOD : PLAIN, "%s (%" PRIu64 " fav.)", s->culling,
        s->corpus_favored);
    add(&panel, "record holders", PLAIN, "%" PRIu64 " (%s)", s->record_holders, s->metric);
    if (s->target[0])
        add(&panel, "target", s->target_entries ? GOOD : PLAIN, "%s", brief_nearness(s).text);
    else
        add(&panel, "time by branch", PLAIN, "acc. %.0f%%, cover %.0f%%",
            percent(accounting_ms, accounting_ms + cover_ms),
            percent(cover_ms, accounting_ms + cover_ms));
    return panel;
}

/* Drawing */

/* Writes as much of `text` as ends before the column `limit`. */
static void put(struct pen *pen, enum style style, const char *text, unsigned limit)
{
    static const char *const codes[] = {"0", "2", "1", "1;36", "32", "33", "1;31"};
    bool styled = pen->frame->colour && style != PLAIN;

    if (pen->row >= pen->frame->rows)
        return;
    /* Erasing to the end of a line would take a character in the last column with it. */
    limit = MIN(limit, pen->frame->columns - 1);
    if (styled)
        fprintf(pen->out, "\033[%sm", codes[style]);
    for (; *text; text++) {
        bool starts_character = (*text & 0xc0) != 0x80;
        if (starts_character && pen->column >= limit)
            break;
        pen->column += starts_character;
        fputc(*text, pen->out);
    }
    if (styled)
        fputs("\033[0m", pen->out);
}

static void fill(struct pen *pen, enum style style, const char *character, unsigned until)
{
    char text[FULL_WIDTH * sizeof("─")] = "", *end = text;

    for (unsigned column = pen->column; column < MIN(until, FULL_WIDTH); column++)
        end = stpcpy(end, character);
    put(pen, style, text, until);
}

static void end_line(struct pen *pen)
{
    if (pen->row < pen->frame->rows)
        fputs(pen->row + 1 < pen->frame->rows ? "\033[K\r\n" : "\033[K", pen->out);
    pen->row++;
    pen->column = 0;
}

static void put_heading(struct pen *pen, const struct panel *panel, unsigned left)
{
    fill(pen, PLAIN, " ", left);
    put(pen, HEADING, panel->title, left + PANEL_WIDTH);
    put(pen, PLAIN, " ", left + PANEL_WIDTH);
    fill(pen, DIM, pen->frame->unicode ? "─" : "-", left + PANEL_WIDTH - 1);
}

static void put_figure(struct pen *pen, const struct panel *panel, size_t line, unsigned left,
                       unsigned width)
{
    if (line >= panel->count)
        return;
    fill(pen, PLAIN, " ", left);
    put(pen, DIM, panel->lines[line].label, left + LABEL_WIDTH);
    fill(pen, PLAIN, " ", left + LABEL_WIDTH);
    put(pen, panel->lines[line].style, panel->lines[line].value, left + width);
}

static void draw_title(struct pen *pen)
{
    const struct stats *s = pen->frame->stats;
    char how[4 * STATS_TEXT_SIZE], workers[32] = "";

    if (pen->frame->n_workers > 1)
        snprintf(workers, sizeof(workers), ", %u workers", pen->frame->n_workers);
    unsigned length = (unsigned)snprintf(how, sizeof(how), "  tracer %s, exec %s%s", s->tracer,
                                         s->exec_mode, workers);
    unsigned right = FULL_WIDTH - 1 - MIN(length, FULL_WIDTH / 2);
    put(pen, HEADING, " ptortoise " PTORTOISE_VERSION "  ", right);
    put(pen, STRONG, s->afl_banner, right);
    if (pen->frame->columns >= FULL_WIDTH)
        fill(pen, PLAIN, " ", right);
    put(pen, PLAIN, how, FULL_WIDTH);
    end_line(pen);
}

/* The line is blank until something has been learnt. */
static void draw_fields(struct pen *pen)
{
    const struct stats *s = pen->frame->stats;
    struct panel panel = {0};

    add(&panel, "fields learnt", PLAIN,
        "lengths %" PRIu64 ", offsets %" PRIu64 ", checksums %" PRIu64 "%s%s", s->most_lengths,
        s->most_offsets, s->most_checksums, s->checksum_kinds[0] ? ": " : "", s->checksum_kinds);
    if (s->most_lengths || s->most_offsets || s->most_checksums)
        put_figure(pen, &panel, 0, 1, FULL_WIDTH);
    end_line(pen);
}

static void draw_side_by_side(struct pen *pen, const struct panel *panels, size_t count)
{
    for (const struct panel *left = panels; left < panels + count; left += 2) {
        if (pen->frame->rows >= FULL_HEIGHT)
            end_line(pen);
        put_heading(pen, left, 1);
        put_heading(pen, left + 1, 2 + PANEL_WIDTH);
        end_line(pen);
        for (size_t line = 0; line < MAX(left[0].count, left[1].count); line++) {
            put_figure(pen, left, line, 1, PANEL_WIDTH);
            put_figure(pen, left + 1, line, 2 + PANEL_WIDTH, PANEL_WIDTH);
            end_line(pen);
        }
    }
}

/* Each panel has its main figures first, so a low screen shows the top of every one. */
static void draw_stacked(struct pen *pen, const struct panel *panels, size_t count)
{
    size_t lines_each = MAX((pen->frame->rows - 1) / count, 1);

    for (const struct panel *panel = panels; panel < panels + count; panel++)
        for (size_t line = 0; line < MIN(panel->count, lines_each); line++) {
            put_figure(pen, panel, line, 1, FULL_WIDTH);
            end_line(pen);
        }
}

void status_frame_draw(const struct frame *frame, FILE *out)
{
    const struct stats *s = frame->stats;
    const struct panel panels[] = {campaign_panel(s),      findings_panel(s, frame->bugs),
                                   queue_panel(s),         tracing_panel(s),
                                   sensitive_panel(frame), accounting_panel(s)};
    struct pen pen = {.frame = frame, .out = out};

    /* Wrapping is off meanwhile, since a message may hold characters that are two columns wide. */
    fputs("\033[H\033[?7l", out);
    draw_title(&pen);
    if (frame->columns >= FULL_WIDTH && frame->rows >= FULL_HEIGHT - 8)
        draw_side_by_side(&pen, panels, COUNT_OF(panels));
    else
        draw_stacked(&pen, panels, COUNT_OF(panels));
    draw_fields(&pen);
    for (size_t i = 0; i < FRAME_MESSAGES; i++) {
        put(&pen, PLAIN, " ", frame->columns);
        put(&pen, WORRYING, frame->messages[i] ? frame->messages[i] : "", frame->columns);
        end_line(&pen);
    }
    put(&pen, DIM, " Ctrl-C stops; the same command with -i - resumes. ", frame->columns);
    fputs("\033[J\033[?7h", out);
}

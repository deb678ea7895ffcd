#include "compare/record.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "store/fields.h"

#define FORMAT 1
#define MAX_RECORD_SIZE (16 << 20)

const char *const figure_names[FIGURE_COUNT] = {
    "edges",       "sensitive_edges", "func_edges", "loop_edges",    "bb_edges", "seed_edges",
    "queue",       "unusable",        "crashes",    "unreproduced",  "execs",    "cpu_ms",
    "exit_cpu_ms", "wall_ms",         "peak_kb",    "accounting_ms", "cover_ms",
};

void record_set_text(char field[RECORD_TEXT_SIZE], const char *text)
{
    snprintf(field, RECORD_TEXT_SIZE, "%s", text ? text : "");
    char *printable = text_printable(field);
    snprintf(field, RECORD_TEXT_SIZE, "%s", printable);
    free(printable);
}

static void put_origin(fields_writer *out, const struct record *record)
{
    fields_begin(out, "trial");
    fields_put_number(out, "format", FORMAT);
    fields_put_text(out, "program", record->program);
    fields_put_text(out, "configuration", record->configuration);
    fields_put_number(out, "number", record->number);
    fields_put_number(out, "budget_ms", record->budget_ms);
    fields_end(out);
    fields_begin(out, "setting");
    fields_put_text(out, "version", record->version);
    fields_put_text(out, "processor", record->processor);
    fields_put_text(out, "tracer", record->tracer);
    fields_put_number(out, "guarded", record->is_guarded);
    fields_put_number(out, "reports", record->knows_reports);
    fields_put_number(out, "plan", record->fingerprint);
    fields_put_number(out, "program", record->program_hash);
    fields_put_number(out, "seeds", record->seeds_hash);
    fields_end(out);
}

static void put_figures(fields_writer *out, const struct record *record)
{
    fields_begin(out, "figures");
    for (int figure = 0; figure < FIGURE_COUNT; figure++)
        fields_put_number(out, figure_names[figure], record->figures[figure]);
    fields_end(out);
    fields_begin(out, "curves");
    for (int figure = 0; figure < CURVE_COUNT; figure++) {
        char list[(RECORD_STEPS + 1) * 22], *end = list;
        for (int step = 0; step <= RECORD_STEPS; step++)
            end += sprintf(end, "%s%" PRIu64, step ? "," : "", record->curves[figure][step]);
        fields_put_text(out, figure_names[figure], list);
    }
    fields_end(out);
}

int record_write(const struct record *record, const char *path, struct error *err)
{
    fields_writer out = {0};

    put_origin(&out, record);
    put_figures(&out, record);
    for (size_t i = 0; i < record->bugs.count; i++) {
        const struct found_bug *bug = &record->bugs.items[i];
        fields_begin(&out, "bug");
        fields_put_text(&out, "id", bug->id);
        fields_put_text(&out, "kind", bug->kind);
        fields_put_text(&out, "place", bug->place);
        fields_put_number(&out, "cpu_ms", bug->cpu_ms);
        fields_put_number(&out, "needs_guard", bug->needs_guard);
        fields_put_number(&out, "reported", bug->is_reported);
        fields_end(&out);
    }
    fields_begin(&out, "end");
    fields_end(&out);
    int result = file_write_atomic(path, NULL, out.items, out.count, err);
    array_free(&out);
    return result;
}

static bool read_curve(const char *list, uint64_t values[RECORD_STEPS + 1])
{
    for (int step = 0; list && step <= RECORD_STEPS; step++) {
        char *end;
        values[step] = strtoull(list, &end, 10);
        if (end == list || *end != (step < RECORD_STEPS ? ',' : '\0'))
            return false;
        list = end + 1;
    }
    return list;
}

enum part {
    PART_TRIAL = 1,
    PART_SETTING = 2,
    PART_FIGURES = 4,
    PART_CURVES = 8,
    PART_END = 16,
    ALL_PARTS = 31,
};

/* Returns which of the parts that every record has this line is, if any. */
static unsigned read_line(const struct fields *line, struct record *record)
{
    bool is_whole = true;

    if (strcmp(line->type, "trial") == 0) {
        record_set_text(record->program, fields_text(line, "program"));
        record_set_text(record->configuration, fields_text(line, "configuration"));
        record->number = fields_number(line, "number", 0);
        record->budget_ms = fields_number(line, "budget_ms", 0);
        return fields_number(line, "format", 0) == FORMAT ? PART_TRIAL : 0;
    }
    if (strcmp(line->type, "setting") == 0) {
        record_set_text(record->version, fields_text(line, "version"));
        record_set_text(record->processor, fields_text(line, "processor"));
        record_set_text(record->tracer, fields_text(line, "tracer"));
        record->is_guarded = fields_number(line, "guarded", 0);
        record->knows_reports = fields_number(line, "reports", 0);
        record->fingerprint = fields_number(line, "plan", 0);
        record->program_hash = fields_number(line, "program", 0);
        record->seeds_hash = fields_number(line, "seeds", 0);
        return PART_SETTING;
    }
    if (strcmp(line->type, "figures") == 0) {
        for (int figure = 0; figure < FIGURE_COUNT; figure++) {
            record->figures[figure] = fields_number(line, figure_names[figure], UINT64_MAX);
            is_whole &= record->figures[figure] != UINT64_MAX;
        }
        return is_whole ? PART_FIGURES : 0;
    }
    if (strcmp(line->type, "curves") == 0) {
        for (int figure = 0; figure < CURVE_COUNT; figure++)
            is_whole &= read_curve(fields_text(line, figure_names[figure]), record->curves[figure]);
        return is_whole ? PART_CURVES : 0;
    }
    if (strcmp(line->type, "bug") == 0) {
        struct found_bug bug = {.cpu_ms = fields_number(line, "cpu_ms", 0),
                                .needs_guard = fields_number(line, "needs_guard", 0),
                                .is_reported = fields_number(line, "reported", 0)};
        record_set_text(bug.id, fields_text(line, "id"));
        record_set_text(bug.kind, fields_text(line, "kind"));
        record_set_text(bug.place, fields_text(line, "place"));
        array_push(&record->bugs, bug);
    }
    return strcmp(line->type, "end") == 0 ? PART_END : 0;
}

int record_read(const char *path, struct record *out, struct error *err)
{
    struct bytes file;
    struct fields line;
    unsigned parts = 0;

    *out = (struct record){0};
    if (file_read(path, MAX_RECORD_SIZE, &file, err))
        return -1;
    for (struct bytes rest = file; fields_next(&rest, &line);)
        parts |= read_line(&line, out);
    free(file.data);
    if (parts == ALL_PARTS)
        return 0;
    error_set(err, "%s is not a whole record of format %d", path, FORMAT);
    return error_remedy(err, "copy it again, or remove it to have its trial run again");
}

void record_free(struct record *record)
{
    array_free(&record->bugs);
}

uint64_t record_bugs_at(const struct record *record, unsigned step)
{
    uint64_t count = 0;

    for (size_t i = 0; i < record->bugs.count; i++)
        count += record->bugs.items[i].cpu_ms * RECORD_STEPS <= step * record->budget_ms;
    return count;
}

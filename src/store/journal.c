#include "store/journal.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "guard/guard.h"
#include "store/fields.h"

#define MAX_SOURCE_IN_NAME 100

static const char *const line_types[SAVED_KIND_COUNT] = {"entry", "crash", "hang"};
/* By bit of a favour. */
static const char *const favour_names[] = {"func", "loop", "bb", "cover"};

/* Reading */

static uint32_t number32(const struct fields *line, const char *key, uint32_t otherwise)
{
    uint64_t value = fields_number(line, key, otherwise);

    return value <= UINT32_MAX ? (uint32_t)value : otherwise;
}

static unsigned read_favour(const char *list)
{
    unsigned favour = 0;

    while (list && *list) {
        size_t length = strcspn(list, ",");
        for (unsigned bit = 0; bit < COUNT_OF(favour_names); bit++)
            if (length == strlen(favour_names[bit]) && !memcmp(list, favour_names[bit], length))
                favour |= 1U << bit;
        list += length + (list[length] == ',');
    }
    return favour;
}

static void read_saved(struct journal *journal, enum saved_kind kind, uint32_t id,
                       const struct fields *line)
{
    const char *op = fields_text(line, "op");
    struct input_meta meta = {
        .id = id,
        .origin = {.op = op ? op : "unknown",
                   .source = fields_text(line, "source"),
                   .parent = number32(line, "parent", ID_NONE),
                   .donor = number32(line, "donor", ID_NONE),
                   .stacked = number32(line, "stacked", 0),
                   .depth = number32(line, "depth", 1),
                   .favour = read_favour(fields_text(line, "favoured"))},
        .time_ms = fields_number(line, "time_ms", 0),
        .execs = fields_number(line, "execs", 0),
        .new_edge = fields_number(line, "new_edge", 0),
        .new_record = fields_number(line, "new_record", 0),
        .run_us = number32(line, "run_us", 0),
        .variable = fields_number(line, "variable", 0),
        .signal = (int)(number32(line, "signal", 0) & 0x7f),
        .unconfirmed = fields_number(line, "unconfirmed", 0),
        .guarded = fields_number(line, "guarded", 0),
        .out_of_memory = fields_number(line, "out_of_memory", 0),
    };

    map_put(&journal->kinds[kind].by_id, id, (uint32_t)journal->kinds[kind].inputs.count);
    array_push(&journal->kinds[kind].inputs, meta);
}

static uint64_t stage_key(uint32_t id, const char *stage)
{
    return hash_bytes(stage, strlen(stage)) + id;
}

static void read_progress(struct journal *journal, uint32_t id, const struct fields *line)
{
    struct input_meta *entry = (struct input_meta *)journal_find(journal, SAVED_QUEUE, id);
    const char *stage = fields_text(line, "name");

    /* A file that someone put in the queue has no line of its own, but is worked on like any. */
    if (!entry) {
        read_saved(journal, SAVED_QUEUE, id, &(struct fields){0});
        entry = (struct input_meta *)journal_find(journal, SAVED_QUEUE, id);
    }
    if (strcmp(line->type, "timed") == 0) {
        entry->run_us = number32(line, "run_us", 0);
        entry->variable = fields_number(line, "variable", 0);
    } else if (strcmp(line->type, "fuzzed") == 0) {
        entry->rounds = number32(line, "rounds", 1);
    } else if (stage) {
        map_put(&journal->stages_done, stage_key(id, stage), 0);
    }
}

static void read_line(struct journal *journal, const struct fields *line)
{
    uint32_t id = number32(line, "id", ID_NONE);
    const char *type = line->type;

    journal->time_ms = MAX(journal->time_ms, fields_number(line, "time_ms", 0));
    journal->execs = MAX(journal->execs, fields_number(line, "execs", 0));
    journal->seeded |= strcmp(type, "seeded") == 0;
    if (strcmp(type, "changed") == 0)
        journal_forget_work(journal);
    if (id == ID_NONE)
        return;
    if (strcmp(type, "timed") == 0 || strcmp(type, "fuzzed") == 0 || strcmp(type, "stage") == 0)
        read_progress(journal, id, line);
    for (int kind = 0; kind < SAVED_KIND_COUNT; kind++)
        if (strcmp(type, line_types[kind]) == 0)
            read_saved(journal, kind, id, line);
}

void journal_parse(struct journal *journal, struct bytes text)
{
    struct fields line;

    *journal = (struct journal){.text = text.data};
    while (fields_next(&text, &line))
        read_line(journal, &line);
}

void journal_free(struct journal *journal)
{
    for (int kind = 0; kind < SAVED_KIND_COUNT; kind++) {
        array_free(&journal->kinds[kind].inputs);
        map_free(&journal->kinds[kind].by_id);
    }
    map_free(&journal->stages_done);
    free(journal->text);
    journal->text = NULL;
}

const struct input_meta *journal_find(const struct journal *journal, enum saved_kind kind,
                                      uint32_t id)
{
    uint32_t index = map_get(&journal->kinds[kind].by_id, id);

    return index == MAP_NONE ? NULL : &journal->kinds[kind].inputs.items[index];
}

bool journal_has_stage(const struct journal *journal, uint32_t id, const char *stage)
{
    return map_get(&journal->stages_done, stage_key(id, stage)) != MAP_NONE;
}

void journal_forget_work(struct journal *journal)
{
    for (size_t i = 0; i < journal->kinds[SAVED_QUEUE].inputs.count; i++) {
        struct input_meta *entry = &journal->kinds[SAVED_QUEUE].inputs.items[i];
        entry->run_us = entry->rounds = 0;
        entry->variable = false;
    }
    map_free(&journal->stages_done);
}

/* Writing */

static fields_writer line_about(const char *type, uint32_t id)
{
    fields_writer line = {0};

    fields_begin(&line, type);
    if (id != ID_NONE)
        fields_put_number(&line, "id", id);
    return line;
}

static void put_if_set(fields_writer *line, const char *key, uint64_t value)
{
    if (value)
        fields_put_number(line, key, value);
}

static void put_favour(fields_writer *line, unsigned favour)
{
    char list[32] = "", *end = list;

    for (unsigned bit = 0; bit < COUNT_OF(favour_names); bit++)
        if (favour >> bit & 1)
            end = stpcpy(stpcpy(end, ","), favour_names[bit]);
    fields_put_text(line, "favoured", list[0] ? list + 1 : NULL);
}

static int append(struct folder *folder, fields_writer line, struct error *err)
{
    fields_end(&line);
    int result = folder_append(folder, JOURNAL_FILE, line.items, line.count, err);
    array_free(&line);
    return result;
}

static fields_writer describe(enum saved_kind kind, const struct input_meta *meta)
{
    const struct origin *origin = &meta->origin;
    fields_writer line = line_about(line_types[kind], meta->id);

    fields_put_number(&line, "time_ms", meta->time_ms);
    fields_put_number(&line, "execs", meta->execs);
    fields_put_text(&line, "op", origin->op);
    fields_put_text(&line, "source", origin->source);
    if (origin->parent != ID_NONE)
        fields_put_number(&line, "parent", origin->parent);
    if (origin->donor != ID_NONE)
        fields_put_number(&line, "donor", origin->donor);
    put_favour(&line, origin->favour);
    put_if_set(&line, "stacked", origin->stacked);
    fields_put_number(&line, "depth", origin->depth);
    put_if_set(&line, "run_us", meta->run_us);
    put_if_set(&line, "new_edge", meta->new_edge);
    put_if_set(&line, "new_record", meta->new_record);
    put_if_set(&line, "variable", meta->variable);
    put_if_set(&line, "signal", (uint64_t)meta->signal);
    put_if_set(&line, "unconfirmed", meta->unconfirmed);
    put_if_set(&line, "guarded", meta->guarded);
    put_if_set(&line, "out_of_memory", meta->out_of_memory);
    return line;
}

/* Leaves nothing that a shell, a terminal or a reader of the name's fields could trip over. */
static void put_plain(FILE *name, const char *text)
{
    for (size_t i = 0; text[i] && i < MAX_SOURCE_IN_NAME; i++)
        fputc(isalnum((unsigned char)text[i]) || strchr("._+-", text[i]) ? text[i] : '_', name);
}

static void put_origin(FILE *name, const struct input_meta *meta)
{
    const struct origin *origin = &meta->origin;
    bool is_import = origin->source && strcmp(origin->op, "sync") == 0;

    if (is_import) {
        fputs(",sync:", name);
        put_plain(name, origin->source);
    }
    if (origin->parent != ID_NONE)
        fprintf(name, ",src:%06" PRIu32, origin->parent);
    if (origin->donor != ID_NONE)
        fprintf(name, "+%06" PRIu32, origin->donor);
    if (is_import)
        return;
    if (origin->source) {
        const char *seed = file_name(origin->source), *older = strstr(seed, ",orig:");
        fputs(",time:0,execs:0,orig:", name);
        put_plain(name, older ? older + strlen(",orig:") : seed);
        return;
    }
    fprintf(name, ",time:%" PRIu64 ",execs:%" PRIu64 ",op:%s", meta->time_ms, meta->execs,
            origin->op);
    if (origin->stacked)
        fprintf(name, ",rep:%" PRIu32, origin->stacked);
    if (origin->description) {
        fputs(",how:", name);
        put_plain(name, origin->description);
    }
}

/* The name that AFL++ would give it. */
static char *name_for(enum saved_kind kind, const struct input_meta *meta)
{
    char text[512] = "";
    FILE *name = fmemopen(text, sizeof(text) - 1, "w");

    if (!name)
        abort();
    fprintf(name, "%s/id:%06" PRIu32, saved_kind_name(kind), meta->id);
    if (kind == SAVED_CRASHES)
        fprintf(name, ",sig:%02d", meta->signal);
    put_origin(name, meta);
    fprintf(name, "%s%s%s", meta->new_edge ? ",+cov" : "", meta->new_record ? ",+rec" : "",
            meta->unconfirmed ? ",unconfirmed" : "");
    fputs(meta->guarded ? GUARD_MARK : meta->out_of_memory ? MEMORY_MARK : "", name);
    fclose(name);
    return mem_strdup(text);
}

int journal_save(struct folder *folder, enum saved_kind kind, const struct input_meta *meta,
                 struct bytes input, char **name, struct error *err)
{
    char *chosen = name_for(kind, meta);

    if (append(folder, describe(kind, meta), err) ||
        folder_write(folder, chosen, input.data, input.size, err)) {
        free(chosen);
        return -1;
    }
    *name = chosen;
    return 0;
}

int journal_note_time(struct folder *folder, uint32_t id, uint32_t run_us, bool variable,
                      struct error *err)
{
    fields_writer line = line_about("timed", id);

    fields_put_number(&line, "run_us", run_us);
    put_if_set(&line, "variable", variable);
    return append(folder, line, err);
}

int journal_note_rounds(struct folder *folder, uint32_t id, uint32_t rounds, unsigned favour,
                        uint64_t time_ms, struct error *err)
{
    /* Only powers of two, so that the journal grows with the corpus and not with time. */
    if (rounds & (rounds - 1))
        return 0;
    fields_writer line = line_about("fuzzed", id);
    fields_put_number(&line, "time_ms", time_ms);
    fields_put_number(&line, "rounds", rounds);
    put_favour(&line, favour);
    return append(folder, line, err);
}

int journal_note_stage(struct folder *folder, struct journal *journal, uint32_t id,
                       const char *stage, struct error *err)
{
    fields_writer line = line_about("stage", id);

    map_put(&journal->stages_done, stage_key(id, stage), 0);
    fields_put_text(&line, "name", stage);
    return append(folder, line, err);
}

int journal_note_seeded(struct folder *folder, struct error *err)
{
    return append(folder, line_about("seeded", ID_NONE), err);
}

int journal_note_changed_target(struct folder *folder, struct error *err)
{
    return append(folder, line_about("changed", ID_NONE), err);
}

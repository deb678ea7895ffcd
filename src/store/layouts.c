#include "store/layouts.h"

#include <inttypes.h>
#include <string.h>

#include "layout/checksum.h"
#include "store/fields.h"
#include "target/target.h"

#define LAYOUT_NAME "layouts/%06" PRIu32
#define MAX_TEXT_SIZE (1 << 20)

static const char *const roles[] = {"length", "offset", "checksum", "opaque"};
static const char *const encodings[] = {"le", "be", "octal", "decimal", "hex", "HEX"};

/* `count` for a name that is not there. */
static uint8_t index_of(const char *const *names, size_t count, const char *name)
{
    uint8_t index = 0;

    while (index < count && !(name && strcmp(names[index], name) == 0))
        index++;
    return index;
}

static uint32_t offset_in(const struct fields *line, const char *key)
{
    return (uint32_t)MIN(fields_number(line, key, 0), MAX_INPUT_SIZE + 1);
}

static void take_field(const struct fields *line, struct input_layout *layout)
{
    uint64_t width = fields_number(line, "width", 0);
    const struct checksum *algorithm = checksum_named(fields_text(line, "algorithm"));
    struct layout_field field = {
        .at = offset_in(line, "at"),
        .start = offset_in(line, "start"),
        .end = offset_in(line, "end"),
        .check = (uint32_t)fields_number(line, "check", 0),
        .role = index_of(roles, COUNT_OF(roles), line->type),
        .encoding = index_of(encodings, COUNT_OF(encodings), fields_text(line, "encoding")),
        .blank = fields_number(line, "spaces", 0) ? LAYOUT_SPACES : LAYOUT_ZEROES,
        .width = (uint8_t)width,
        .algorithm = algorithm ? (uint8_t)(algorithm - checksums) : 0,
    };

    if (field.role < COUNT_OF(roles) && field.encoding < COUNT_OF(encodings) && width > 0 &&
        width <= LAYOUT_MAX_WIDTH && field.start <= field.end &&
        (algorithm || field.role != LAYOUT_CHECKSUM))
        layout_add(layout, field);
}

/* Takes `path` over. What cannot be read is empty. */
static struct bytes read_text(char *path)
{
    struct bytes text;
    struct error ignored;

    if (file_read(path, MAX_TEXT_SIZE, &text, &ignored))
        text = (struct bytes){mem_alloc(1, 1), 0};
    free(path);
    return text;
}

void layouts_read(const char *path, uint32_t id, struct input_layout *out)
{
    struct bytes text = read_text(mem_printf("%s/" LAYOUT_NAME, path, id)), rest = text;

    out->fields.count = 0;
    for (struct fields line; fields_next(&rest, &line);)
        take_field(&line, out);
    free(text.data);
}

static void put_field(fields_writer *text, const struct layout_field *field)
{
    fields_begin(text, roles[field->role]);
    fields_put_number(text, "at", field->at);
    fields_put_number(text, "width", field->width);
    fields_put_text(text, "encoding", encodings[field->encoding]);
    fields_put_number(text, "start", field->start);
    fields_put_number(text, "end", field->end);
    if (field->role == LAYOUT_CHECKSUM)
        fields_put_text(text, "algorithm", checksums[field->algorithm].name);
    if (field->blank == LAYOUT_SPACES)
        fields_put_number(text, "spaces", 1);
    if (!layout_is_size(field))
        fields_put_number(text, "check", field->check);
    fields_end(text);
}

int layouts_write(struct folder *folder, uint32_t id, const struct input_layout *layout,
                  struct error *err)
{
    char *name = mem_printf(LAYOUT_NAME, id);
    fields_writer text = {0};
    int result = 0;

    for (size_t i = 0; i < layout->fields.count; i++)
        put_field(&text, &layout->fields.items[i]);
    if (text.count)
        result = folder_write(folder, name, text.items, text.count, err);
    else
        folder_remove(folder, name);
    array_free(&text);
    free(name);
    return result;
}

static void take_text(char out[CHECK_TEXT_SIZE], const struct fields *line, const char *key)
{
    const char *text = fields_text(line, key);

    snprintf(out, CHECK_TEXT_SIZE, "%s", text ? text : "");
}

void layouts_read_checks(const char *path, stored_checks *out)
{
    struct bytes text = read_text(mem_printf("%s/" CHECKS_FILE, path)), rest = text;

    for (struct fields line; fields_next(&rest, &line);) {
        struct stored_check check = {(uint32_t)fields_number(&line, "key", 0),
                                     .vaddr = fields_number(&line, "vaddr", 0),
                                     .n_sampled = fields_number(&line, "sampled", 0)};
        check.n_rejected = MIN(fields_number(&line, "rejected", 0), check.n_sampled);
        take_text(check.module, &line, "module");
        take_text(check.algorithm, &line, "algorithm");
        if (strcmp(line.type, "check") == 0)
            array_push(out, check);
    }
    free(text.data);
}

int layouts_write_checks(struct folder *folder, const stored_checks *checks, struct error *err)
{
    fields_writer text = {0};

    for (size_t i = 0; i < checks->count; i++) {
        const struct stored_check *check = &checks->items[i];
        fields_begin(&text, "check");
        fields_put_number(&text, "key", check->key);
        fields_put_text(&text, "module", check->module);
        fields_put_number(&text, "vaddr", check->vaddr);
        fields_put_text(&text, "algorithm", check->algorithm[0] ? check->algorithm : NULL);
        fields_put_number(&text, "sampled", check->n_sampled);
        fields_put_number(&text, "rejected", check->n_rejected);
        fields_end(&text);
    }
    int result = folder_write(folder, CHECKS_FILE, text.items, text.count, err);
    array_free(&text);
    return result;
}

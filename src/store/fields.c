#include "store/fields.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

static void decode(char *value)
{
    char *out = value;

    for (const char *in = value; *in; out++) {
        if (in[0] == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2])) {
            *out = (char)strtol((char[]){in[1], in[2], '\0'}, NULL, 16);
            in += 3;
        } else {
            *out = *in++;
        }
    }
    *out = '\0';
}

bool fields_next(struct bytes *text, struct fields *out)
{
    char *line = (char *)text->data;
    char *end = text->size ? memchr(line, '\n', text->size) : NULL;

    if (!end)
        return false;
    *end = '\0';
    text->size -= (size_t)(end + 1 - line);
    text->data = (uint8_t *)end + 1;

    out->type = strsep(&line, " \r");
    out->count = 0;
    while (line && out->count < MAX_FIELDS) {
        char *value = strsep(&line, " \r");
        const char *key = strsep(&value, "=");
        if (!value)
            continue;
        decode(value);
        out->items[out->count].key = key;
        out->items[out->count++].value = value;
    }
    return true;
}

const char *fields_text(const struct fields *fields, const char *key)
{
    for (size_t i = 0; i < fields->count; i++)
        if (strcmp(fields->items[i].key, key) == 0)
            return fields->items[i].value;
    return NULL;
}

uint64_t fields_number(const struct fields *fields, const char *key, uint64_t otherwise)
{
    const char *text = fields_text(fields, key);
    uint64_t value;

    return text && text_to_u64(text, &value) ? value : otherwise;
}

static void append(fields_writer *writer, const char *text)
{
    for (; *text; text++)
        array_push(writer, *text);
}

void fields_begin(fields_writer *writer, const char *type)
{
    append(writer, type);
}

void fields_put_text(fields_writer *writer, const char *key, const char *value)
{
    if (!value)
        return;
    append(writer, " ");
    append(writer, key);
    append(writer, "=");
    for (const unsigned char *at = (const unsigned char *)value; *at; at++) {
        char piece[sizeof("%ff")] = {(char)*at};
        if (*at <= ' ' || *at > '~' || *at == '%')
            snprintf(piece, sizeof(piece), "%%%02X", *at);
        append(writer, piece);
    }
}

void fields_put_number(fields_writer *writer, const char *key, uint64_t value)
{
    char text[sizeof("18446744073709551615")];

    snprintf(text, sizeof(text), "%" PRIu64, value);
    fields_put_text(writer, key, text);
}

void fields_end(fields_writer *writer)
{
    append(writer, "\n");
}

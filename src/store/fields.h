/*
 * The lines of the `campaign` and `journal` files: `TYPE key=value key=value`. In a value, '%' and
 * all bytes but visible ASCII are written as %XX. Readers pass over the types and keys that they do
 * not know, which is how the format grows.
 */
#ifndef STORE_FIELDS_H
#define STORE_FIELDS_H

#include <stdbool.h>

#include "base/array.h"
#include "base/file.h"

#define MAX_FIELDS 64

/* One line. Its strings point into the text that was read. */
struct fields {
    const char *type;
    struct {
        const char *key, *value;
    } items[MAX_FIELDS];
    size_t count;
};

/* Takes the next line off `text`, decoding it in place. A line without its newline is not one. */
bool fields_next(struct bytes *text, struct fields *out);
/* NULL if the line has no such key. */
const char *fields_text(const struct fields *fields, const char *key);
uint64_t fields_number(const struct fields *fields, const char *key, uint64_t otherwise);

/* Lines being written. A zeroed writer is empty; array_free releases it. */
typedef ARRAY(char) fields_writer;

void fields_begin(fields_writer *writer, const char *type);
/* Writes nothing for NULL. */
void fields_put_text(fields_writer *writer, const char *key, const char *value);
void fields_put_number(fields_writer *writer, const char *key, uint64_t value);
void fields_end(fields_writer *writer);

#endif

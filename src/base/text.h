/* Numbers that users type, and names that come from files and so may hold anything. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* All of `text` as a decimal number, or a hexadecimal one after 0x. No sign, no blanks. */
bool text_to_u64(const char *text, uint64_t *value);

/*
 * A copy that is safe on a terminal: control characters and bytes that are not UTF-8 become '?'.
 * The caller frees it.
 */
char *text_printable(const char *text);

/* `text` as one word for sh. The caller frees it. */
char *text_shell_word(const char *text);

/* A JSON string, or null for NULL. Text that is not UTF-8 is first made printable. */
json_t *text_json(const char *text);

#endif

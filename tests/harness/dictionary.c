/* Any bytes as a dictionary. What it yields must survive being written out and read again. */
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "fuzz/mutate/dictionary.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ignore(void *context, enum severity severity, const char *text)
{
    (void)context, (void)severity, (void)text;
}

static const struct listener listener = {.message = ignore};

static void check_token(struct bytes token)
{
    char line[2 + 4 * MAX_TOKEN_SIZE + 1], *end = stpcpy(line, "\"");
    struct dictionary again = {0};

    assert(token.size >= 1 && token.size <= MAX_TOKEN_SIZE);
    for (size_t i = 0; i < token.size; i++)
        end += sprintf(end, "\\x%02x", token.data[i]);
    *end++ = '"';
    dictionary_parse(&again, (struct bytes){(uint8_t *)line, (size_t)(end - line)}, "again", 0,
                     &listener);
    assert(again.tokens.count == 1 && again.tokens.items[0].size == token.size);
    assert(memcmp(again.tokens.items[0].data, token.data, token.size) == 0);
    dictionary_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dictionary dictionary = {0};
    size_t good =
        dictionary_parse(&dictionary, (struct bytes){(uint8_t *)data, size}, "input", 3, &listener);

    assert(dictionary.tokens.count <= good);
    for (size_t i = 0; i < dictionary.tokens.count; i++)
        check_token(dictionary.tokens.items[i]);
    dictionary_free(&dictionary);
    return 0;
}

#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *checked(void *block)
{
    if (!block) {
        fputs("error: ptortoise ran out of memory\n", stderr);
        abort();
    }
    return block;
}

void *mem_alloc(size_t count, size_t item_size)
{
    return checked(calloc(MAX(count, 1), item_size));
}

void *mem_resize(void *block, size_t count, size_t item_size)
{
    return checked(reallocarray(block, MAX(count, 1), item_size));
}

void *mem_copy(const void *data, size_t size)
{
    void *copy = mem_resize(NULL, size, 1);

    if (size)
        memcpy(copy, data, size);
    return copy;
}

char *mem_strdup(const char *text)
{
    return mem_copy(text, strlen(text) + 1);
}

char *mem_printf(const char *format, ...)
{
    char *text = NULL;
    va_list args;

    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return checked(length < 0 ? NULL : text);
}

FILE *mem_stream(char **text, size_t *size)
{
    FILE *stream = open_memstream(text, size);

    if (!stream)
        abort();
    return stream;
}

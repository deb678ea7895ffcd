/*
 * Allocation that does not fail. Every size that input controls has a limit which is checked
 * first, so running out of memory is the one failure that aborts instead of being returned.
 * Release all of it with free().
 */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Zeroed. */
void *mem_alloc(size_t count, size_t item_size) __attribute__((returns_nonnull));
/* The added part is not zeroed. */
void *mem_resize(void *block, size_t count, size_t item_size) __attribute__((returns_nonnull));
void *mem_copy(const void *data, size_t size) __attribute__((returns_nonnull));
char *mem_strdup(const char *text) __attribute__((returns_nonnull));
char *mem_printf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
/* open_memstream: once the stream is closed, `text` holds what was written. */
FILE *mem_stream(char **text, size_t *size) __attribute__((returns_nonnull));

#endif

/* cmocka, and what most tests need beside it: a scratch folder, files, and commands. */
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

/* Fails the test, showing `err`, unless `call` returns 0. */
#define assert_ok(call, err)                                                                       \
    do {                                                                                           \
        if ((call) != 0)                                                                           \
            test_fail("%s: %s", #call, (err)->cause);                                              \
    } while (0)

#define assert_contains(text, part) test_contains((text), (part), __FILE__, __LINE__)

/* fail_msg that is known not to return. */
#define test_fail(...) (test_fail_at(__FILE__, __LINE__, __VA_ARGS__))

_Noreturn void test_fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void test_contains(const char *text, const char *part, const char *file, int line);

/* The strings below belong to the test program, which releases them when it exits. */

const char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));

/* A path in a folder that is this program's own and is removed when it exits. */
const char *scratch_path(const char *name);
/* That folder as a list for `writable`, for a target that reports to the test through a file. */
const char *const *scratch_writable(void);
/* Writes a file there, with any folders above it, and returns its path. */
const char *scratch_file(const char *name, const void *data, size_t size);
const char *scratch_text(const char *name, const char *text);

const char *read_text(const char *path);

struct shell_result {
    int code; /* the exit code, or 128 + the signal */
    const char *out, *err;
};

/* Runs a command with sh, from the top of the checkout, with no standard input. */
struct shell_result shell(const char *pattern, ...) __attribute__((format(printf, 1, 2)));

#endif

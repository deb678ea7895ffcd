/*
 * values SHAPE: faults that take no new edge, but a value or a count. Each reads standard input.
 * `values` alone lists the shapes, and `values SHAPE --seed` prints an input that does no harm.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NOLINTBEGIN(clang-analyzer-*,misc-no-recursion) */

#define HEADER_SIZE 96
#define FIRST 40
#define SECOND 72

static uint8_t data[1 << 20];
static size_t size;
static volatile uint32_t result;
/* Unknown to the compiler, which would turn a check of a quotient into one of the field. */
static volatile uint32_t three = 3, seven = 7;

/* The check and the use each read a field for themselves, so that the compiler joins nothing. */
static uint32_t field(size_t at)
{
    return *(volatile uint32_t *)(data + at);
}

static void divisor(void)
{
    result = 1000000 / (field(FIRST) - 0x1234abcd);
}

/* Only the greatest index that passes is wrong, and no comparison names it. */
static void last_index(void)
{
    volatile uint8_t *table = malloc(100008);

    if (field(FIRST) / seven <= 14286)
        table[field(FIRST)] = 1;
}

static void wrapped_size(void)
{
    uint32_t bytes = field(FIRST) * 100003;

    if (bytes == 0 || bytes / 100003 > 9)
        return;
    volatile uint8_t *rows = malloc(bytes / 1000 + 16);
    rows[(uint64_t)field(FIRST) * 100] = 1;
}

static void two_bounds(void)
{
    volatile uint8_t *cells = malloc(12009);

    if (field(FIRST) / three <= 1667 && field(SECOND) / seven <= 1000)
        cells[field(FIRST) + field(SECOND)] = 1;
}

static void copy_size(void)
{
    static uint8_t *volatile block;

    block = malloc(30008);
    if (field(FIRST) / seven <= 4286)
        memcpy(block, data, field(FIRST) + 1);
}

static void long_loop(void)
{
    volatile uint8_t *items = malloc(20000);
    size_t count = 0;

    for (size_t at = 0; at + 1 < size && data[at] == 'i' && data[at + 1] == ','; at += 2)
        items[count++] = 1;
}

static __attribute__((noinline)) size_t descend(size_t at)
{
    volatile uint8_t frame[200];

    frame[0] = data[at];
    return data[at] == '(' ? descend(at + 1) + frame[0] : at;
}

static void deep_recursion(void)
{
    result = (uint32_t)descend(0);
}

static const struct {
    const char *name;
    void (*run)(void);
    const char *text; /* of the seed, or NULL for a header */
} shapes[] = {
    {"divisor", divisor, NULL},
    {"last_index", last_index, NULL},
    {"wrapped_size", wrapped_size, NULL},
    {"two_bounds", two_bounds, NULL},
    {"copy_size", copy_size, NULL},
    {"long_loop", long_loop, "i,i,i,i,i,i,."},
    {"deep_recursion", deep_recursion, "((((((."},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++) {
        if (argc < 2)
            puts(shapes[i].name);
        if (argc < 2 || strcmp(argv[1], shapes[i].name) != 0)
            continue;
        if (argc > 2 && shapes[i].text)
            return fputs(shapes[i].text, stdout) < 0;
        if (argc > 2) {
            data[FIRST] = 5;
            data[SECOND] = 9;
            return fwrite(data, HEADER_SIZE, 1, stdout) != 1;
        }
        for (ssize_t got; (got = read(STDIN_FILENO, data + size, sizeof(data) - 1 - size)) > 0;)
            size += (size_t)got;
        if (shapes[i].text || size == HEADER_SIZE)
            shapes[i].run();
    }
    return 0;
}

/* NOLINTEND(clang-analyzer-*,misc-no-recursion) */

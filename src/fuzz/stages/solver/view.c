#include "fuzz/stages/solver/view.h"

#include <ctype.h>
#include <string.h>

/* These bound what one operand can cost in a long and monotonous input. */
#define MAX_OFFSETS 2048
#define MAX_NUMERALS 2048
#define MAX_DIGITS 22

static uint8_t key_of(enum relation relation, uint8_t plain, uint8_t coloured)
{
    switch (relation) {
    case RELATION_SAME:
        break;
    case RELATION_SUM:
        return (uint8_t)(coloured - plain);
    case RELATION_XOR:
        return coloured ^ plain;
    }
    return coloured;
}

static void build_index(struct input_view *view, enum relation relation)
{
    uint32_t *starts = view->indices[relation].starts, next[UINT8_MAX + 1];
    const uint8_t *plain = view->twins[0], *coloured = view->twins[1];

    memset(view->indices[relation].starts, 0, sizeof(view->indices[relation].starts));
    for (size_t at = 0; at < view->size; at++)
        starts[key_of(relation, plain[at], coloured[at]) + 1]++;
    for (int key = 0; key <= UINT8_MAX; key++) {
        next[key] = starts[key];
        starts[key + 1] += starts[key];
    }
    uint32_t *offsets = array_reserve(&view->indices[relation].offsets, view->size);
    for (uint32_t at = 0; at < view->size; at++)
        offsets[next[key_of(relation, plain[at], coloured[at])]++] = at;
}

static unsigned digit_value(uint8_t byte)
{
    return isdigit(byte) ? byte - '0' : isxdigit(byte) ? tolower(byte) - 'a' + 10 : UINT8_MAX;
}

static size_t read_digits(const struct input_view *view, int twin, size_t at, unsigned radix,
                          uint64_t *value)
{
    size_t end = at;

    for (*value = 0; end < view->size && digit_value(view->twins[twin][end]) < radix; end++)
        *value = *value * radix + digit_value(view->twins[twin][end]);
    return end - at;
}

static void find_numerals(struct input_view *view, uint8_t radix)
{
    for (size_t at = 0, found = 0; at < view->size && found < MAX_NUMERALS; at++) {
        struct numeral numeral = {(uint32_t)at, .radix = radix};
        size_t size = read_digits(view, 0, at, radix, &numeral.value[0]);
        if (size && size <= MAX_DIGITS) {
            read_digits(view, 1, at, radix, &numeral.value[1]);
            numeral.size = (uint8_t)size;
            array_push(&view->numerals, numeral);
            found++;
        }
        if (size && size <= MAX_DIGITS && radix == 10 && at > 0 && view->twins[0][at - 1] == '-')
            array_push(&view->numerals, (struct numeral){numeral.at - 1,
                                                         numeral.size + 1,
                                                         radix,
                                                         {-numeral.value[0], -numeral.value[1]}});
        at += size;
    }
}

void view_build(struct input_view *view, const uint8_t *plain, const uint8_t *coloured, size_t size)
{
    view->twins[0] = plain;
    view->twins[1] = coloured;
    view->size = size;
    for (int relation = 0; relation < RELATION_COUNT; relation++)
        build_index(view, relation);
    view->numerals.count = 0;
    find_numerals(view, 10);
    find_numerals(view, 16);
    find_numerals(view, 8);
}

void view_free(struct input_view *view)
{
    for (int relation = 0; relation < RELATION_COUNT; relation++)
        array_free(&view->indices[relation].offsets);
    array_free(&view->numerals);
}

const uint32_t *view_offsets(const struct input_view *view, enum relation relation, uint8_t plain,
                             uint8_t coloured, uint32_t near, size_t *count)
{
    const uint32_t *start = &view->indices[relation].starts[key_of(relation, plain, coloured)];
    const uint32_t *offsets = view->indices[relation].offsets.items + start[0];
    size_t all = start[1] - start[0], first = 0;

    *count = MIN(all, MAX_OFFSETS);
    while (first + *count < all && offsets[first + *count / 2] < near)
        first = MIN(first + *count / 4, all - *count);
    return offsets + first;
}

/* An input beside its coloured twin, indexed so that operands can be looked up in both at once. */
#ifndef FUZZ_STAGES_SOLVER_VIEW_H
#define FUZZ_STAGES_SOLVER_VIEW_H

#include <stdint.h>

#include "base/array.h"

/* How an operand follows from the field that it was read from. */
enum relation {
    RELATION_SAME,
    RELATION_SUM, /* a constant was added */
    RELATION_XOR,
};
#define RELATION_COUNT 3

/* Digits in the input, with any minus sign, and what they spell in each twin. */
struct numeral {
    uint32_t at;
    uint8_t size, radix;
    uint64_t value[2];
};

/* Zeroed before its first use. */
struct input_view {
    const uint8_t *twins[2]; /* the input, and the same with other bytes wherever the path allows */
    size_t size;
    struct {
        uint32_t starts[UINT8_MAX + 2];
        ARRAY(uint32_t) offsets;
    } indices[RELATION_COUNT];
    ARRAY(struct numeral) numerals;
};

/* The view borrows both. They may be one and the same. */
void view_build(struct input_view *view, const uint8_t *plain, const uint8_t *coloured,
                size_t size);
void view_free(struct input_view *view);

/*
 * The offsets around `near`, in rising order, from which a byte can have come that is `plain` in
 * one run and `coloured` in the other. For RELATION_SAME the caller must still check the plain
 * byte.
 */
const uint32_t *view_offsets(const struct input_view *view, enum relation relation, uint8_t plain,
                             uint8_t coloured, uint32_t near, size_t *count);

#endif

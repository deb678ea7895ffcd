#include <string.h>

#include "fuzz/stages/solver/match.h"

#define MAX_FIELDS 64
/* The search for bit fields has no index. */
#define MAX_BIT_FIELD_OFFSET 1024

struct field {
    uint32_t at;
    uint8_t size;
    bool big_endian, is_signed;
    enum relation relation;
};

struct field_matcher {
    struct field list[MAX_FIELDS];
    size_t count;
    uint32_t near;
};

static uint64_t load(const uint8_t *input, const struct field *field)
{
    uint64_t value = 0;

    for (unsigned i = 0; i < field->size; i++)
        value = value << 8 | input[field->at + (field->big_endian ? i : field->size - 1 - i)];
    return value;
}

static uint64_t widen(uint64_t value, const struct field *field, unsigned width)
{
    uint64_t mask = cut_to_width(UINT64_MAX, field->size);
    uint64_t sign = field->is_signed ? mask ^ mask >> 1 : 0;

    return cut_to_width(((value & mask) ^ sign) - sign, width);
}

/* The operand that a field's value leads to, given that `from` led to `to`. */
static uint64_t relate(enum relation relation, uint64_t from, uint64_t to, uint64_t value)
{
    switch (relation) {
    case RELATION_SAME:
        break;
    case RELATION_SUM:
        return value - from + to;
    case RELATION_XOR:
        return value ^ from ^ to;
    }
    return value;
}

/* The constant may have been applied before the value was widened, or after. */
static bool is_narrow(const struct field *field, const struct number_goal *goal)
{
    return goal->have[0] == widen(goal->have[0], field, goal->width) &&
           goal->have[1] == widen(goal->have[1], field, goal->width);
}

static bool explains(const struct input_view *view, const struct field *field,
                     const struct number_goal *goal)
{
    uint64_t plain = widen(load(view->twins[0], field), field, goal->width);
    uint64_t coloured = widen(load(view->twins[1], field), field, goal->width);
    uint64_t expected = relate(field->relation, plain, goal->have[0], coloured);

    if (field->relation == RELATION_SAME)
        return plain == goal->have[0] && coloured == goal->have[1];
    return cut_to_width(expected ^ goal->have[1],
                        is_narrow(field, goal) ? field->size : goal->width) == 0;
}

/* The widest field whose lowest byte is at `low`; of size 0 if there is none. */
static struct field widest_at(const struct input_view *view, uint32_t low, bool big_endian,
                              enum relation relation, const struct number_goal *goal)
{
    size_t room = big_endian ? low + 1 : view->size - low;

    for (uint8_t size = (uint8_t)MIN(goal->width, room); size > big_endian; size--) {
        struct field field = {big_endian ? low + 1 - size : low, size, big_endian, false, relation};
        if (explains(view, &field, goal))
            return field;
        field.is_signed = true;
        if (size < goal->width && explains(view, &field, goal))
            return field;
    }
    return (struct field){0};
}

static bool is_better(const struct field *a, const struct field *b, uint32_t near)
{
    return a->size != b->size ? a->size > b->size
                              : labs((long)a->at - near) < labs((long)b->at - near);
}

/* Keeps the best, in order. */
static void keep(struct field_matcher *fields, struct field field)
{
    size_t place = fields->count;

    while (place > 0 && is_better(&field, &fields->list[place - 1], fields->near))
        place--;
    if (!field.size || place == MAX_FIELDS)
        return;
    fields->count = MIN(fields->count + 1, MAX_FIELDS);
    memmove(&fields->list[place + 1], &fields->list[place],
            (fields->count - 1 - place) * sizeof(field));
    fields->list[place] = field;
}

static void find_fields(const struct input_view *view, enum relation relation,
                        const struct number_goal *goal, struct field_matcher *fields)
{
    uint8_t plain = (uint8_t)goal->have[0], coloured = (uint8_t)goal->have[1];
    size_t count = 0;
    const uint32_t *offsets = view_offsets(view, relation, plain, coloured, fields->near, &count);

    for (size_t i = 0; i < count; i++) {
        if (relation == RELATION_SAME && view->twins[0][offsets[i]] != plain)
            continue;
        keep(fields, widest_at(view, offsets[i], false, relation, goal));
        keep(fields, widest_at(view, offsets[i], true, relation, goal));
        if (fields->count == MAX_FIELDS && fields->list[MAX_FIELDS - 1].size == goal->width &&
            offsets[i] > fields->near)
            return;
    }
}

static void propose_value(const struct matcher *matcher, const struct field *field, uint64_t value,
                          enum patch_rank class, unsigned rank)
{
    uint8_t data[sizeof(value)];

    for (unsigned i = 0; i < field->size; i++)
        data[field->big_endian ? field->size - 1 - i : i] = (uint8_t)(value >> 8 * i);
    match_propose(matcher, PATCH_REPLACE, field->at, field->size, (struct bytes){data, field->size},
                  class, rank);
}

static bool propose_field(const struct matcher *matcher, struct field field,
                          const struct number_goal *goal, enum patch_rank class, unsigned rank)
{
    uint64_t plain = widen(load(matcher->view->twins[0], &field), &field, goal->width);
    struct field other_sign = field;
    bool any = false;

    /* Two values with a clear top bit do not tell which way the field is widened. */
    other_sign.is_signed = !field.is_signed;
    bool either_sign = explains(matcher->view, &other_sign, goal);
    for (size_t i = 0; i < goal->n_wanted; i++) {
        uint64_t wanted = goal->wanted[i];
        uint64_t value =
            cut_to_width(relate(field.relation, goal->have[0], plain, wanted), goal->width);
        bool fits = value == widen(value, &field, goal->width) ||
                    (either_sign && value == widen(value, &other_sign, goal->width)) ||
                    (is_narrow(&field, goal) && wanted == widen(wanted, &field, goal->width));
        if (fits)
            propose_value(matcher, &field, value, class, rank);
        any |= fits;
    }
    return any;
}

static bool propose_fields(const struct matcher *matcher, const struct field_matcher *fields,
                           const struct number_goal *goal)
{
    bool proven = goal->have[0] != goal->have[1];
    unsigned proposed = 0, doubt = 0;

    /* Without proof, a value that is all over the input is unlikely to have come from any one. */
    while (!proven && doubt < fields->count && fields->list[doubt].size == fields->list[0].size)
        doubt++;
    for (size_t i = 0; i < fields->count && proposed < matcher->max_rivals; i++)
        proposed += propose_field(matcher, fields->list[i], goal,
                                  proven ? RANK_PROVEN : RANK_UNPROVEN, proposed + doubt / 2);
    return proposed > 0;
}

/* The mask is unknown, but must include every bit that either side has shown. */
static bool propose_bits(const struct matcher *matcher, const struct field *field, unsigned shift,
                         const struct number_goal *goal, unsigned rank)
{
    uint64_t plain = load(matcher->view->twins[0], field), mask = goal->have[0] | goal->have[1];
    uint64_t coloured = load(matcher->view->twins[1], field);

    for (size_t i = 0; i < goal->n_wanted; i++)
        mask |= goal->wanted[i];
    if ((plain >> shift & mask) != goal->have[0] || (coloured >> shift & mask) != goal->have[1])
        return false;
    for (size_t i = 0; i < goal->n_wanted; i++)
        propose_value(matcher, field, plain ^ (goal->have[0] ^ goal->wanted[i]) << shift,
                      RANK_PROVEN, rank);
    return true;
}

static bool match_bit_fields(const struct matcher *matcher, const struct number_goal *goal)
{
    const struct input_view *view = matcher->view;
    unsigned bits = 64 - (unsigned)__builtin_clzll(goal->have[0] | goal->have[1] | goal->wanted[0]);
    unsigned found = 0;

    for (uint32_t at = 0; at < MIN(view->size, MAX_BIT_FIELD_OFFSET); at++) {
        for (unsigned shift = 0; shift < 8 && found < matcher->max_rivals; shift++) {
            struct field field = {at, .size = (uint8_t)((bits + shift + 7) / 8)};
            if (field.size > sizeof(uint64_t) || at + field.size > view->size)
                break;
            found += propose_bits(matcher, &field, shift, goal, found);
            field.big_endian = true;
            found += field.size > 1 && propose_bits(matcher, &field, shift, goal, found);
        }
    }
    return found > 0;
}

static bool match_bytes_apart(const struct matcher *matcher, const struct number_goal *goal)
{
    uint64_t values[3] = {goal->have[0], goal->have[1]};
    struct bytes_goal apart = {
        {{(uint8_t *)&values[0], goal->width}, {(uint8_t *)&values[1], goal->width}},
        .wanted = {(uint8_t *)&values[2], goal->width}};
    bool found = false;

    for (size_t i = 0; i < goal->n_wanted; i++) {
        values[2] = goal->wanted[i];
        found |= match_scattered(matcher, &apart);
    }
    return found;
}

bool match_fields(const struct matcher *matcher, const struct number_goal *goal)
{
    struct field_matcher fields = {.near = *matcher->last_source};

    find_fields(matcher->view, RELATION_SAME, goal, &fields);
    bool found = propose_fields(matcher, &fields, goal);

    if (goal->have[0] == goal->have[1] || (found && (fields.list[0].size > 1 || !matcher->doubts)))
        return found;
    for (enum relation relation = RELATION_SUM; relation <= RELATION_XOR; relation++) {
        fields.count = 0;
        find_fields(matcher->view, relation, goal, &fields);
        found |= propose_fields(matcher, &fields, goal);
    }
    found |= match_bytes_apart(matcher, goal);
    return ((!found || matcher->doubts) && match_bit_fields(matcher, goal)) || found;
}

static size_t lowest_byte(const struct field *field)
{
    return field->at + (field->big_endian ? field->size - 1U : 0);
}

static bool is_part_of_earlier(const struct field_matcher *fields, size_t index)
{
    const struct field *field = &fields->list[index];

    for (const struct field *other = fields->list; other < field; other++)
        if (other->size > field->size && lowest_byte(other) == lowest_byte(field))
            return true;
    return false;
}

size_t match_list_fields(const struct input_view *view, const struct number_goal *goal,
                         struct number_source *out)
{
    enum relation last = goal->have[0] == goal->have[1] ? RELATION_SAME : RELATION_XOR;
    struct field_matcher fields = {.count = 0};
    size_t count = 0;

    for (enum relation relation = RELATION_SAME; relation <= last && !fields.count; relation++)
        find_fields(view, relation, goal, &fields);
    for (size_t i = 0; i < fields.count && count < MAX_NUMBER_SOURCES; i++) {
        const struct field *field = &fields.list[i];
        uint64_t value = load(view->twins[0], field);
        if (!is_part_of_earlier(&fields, i))
            out[count++] = (struct number_source){
                field->at,
                field->size,
                0,
                field->big_endian,
                value,
                cut_to_width(relate(field->relation, goal->have[0], value, 0), field->size)};
    }
    return count;
}

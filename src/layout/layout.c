#include "layout/layout.h"

#include <ctype.h>
#include <string.h>

#include "layout/checksum.h"

#define MAX_TERMINATORS 2
/* How far from its length a record's header may begin, and its data. */
#define MAX_HEADER 16
#define FILLER 'A'

void layout_free(struct input_layout *layout)
{
    array_free(&layout->fields);
}

void layout_copy(struct input_layout *to, const struct input_layout *from)
{
    to->fields.count = from->fields.count;
    if (from->fields.count)
        memcpy(array_reserve(&to->fields, from->fields.count), from->fields.items,
               from->fields.count * sizeof(struct layout_field));
}

static bool sums_up(const struct layout_field *outer, const struct layout_field *inner)
{
    return outer != inner && outer->role == LAYOUT_CHECKSUM && inner->at < outer->end &&
           inner->at + inner->width > outer->start;
}

/* The new field goes last, and then all that depend on it move behind it, in their old order. */
void layout_add(struct input_layout *layout, struct layout_field field)
{
    struct layout_field later[LAYOUT_MAX_FIELDS];
    size_t n_kept = 0, n_later = 1;

    if (layout->fields.count >= LAYOUT_MAX_FIELDS)
        return;
    later[0] = field;
    for (size_t i = 0; i < layout->fields.count; i++) {
        struct layout_field old = layout->fields.items[i];
        bool depends = false;
        for (size_t n = 0; n < n_later && !depends; n++)
            depends = sums_up(&old, &later[n]);
        *(depends ? &later[n_later++] : &layout->fields.items[n_kept++]) = old;
    }
    layout->fields.count = n_kept + n_later;
    memcpy(array_reserve(&layout->fields, n_kept + n_later) + n_kept, later,
           n_later * sizeof(field));
}

size_t layout_count(const struct input_layout *layout, enum layout_role role)
{
    size_t count = 0;

    for (size_t i = 0; i < layout->fields.count; i++)
        count += layout->fields.items[i].role == role;
    return count;
}

const struct layout_field *layout_field_at(const struct input_layout *layout, size_t at,
                                           size_t size)
{
    for (size_t i = 0; i < layout->fields.count; i++) {
        const struct layout_field *field = &layout->fields.items[i];
        if (field->at < at + size && at < field->at + field->width)
            return field;
    }
    return NULL;
}

/* Numbers */

static unsigned radix_of(const struct layout_field *field)
{
    static const uint16_t radices[] = {256, 256, 8, 10, 16, 16};

    return radices[field->encoding];
}

/* Of the digit that is `place` from the lowest. */
static size_t offset_of(const struct layout_field *field, size_t place)
{
    return field->at + (field->encoding == LAYOUT_LITTLE_ENDIAN ? place : field->width - 1 - place);
}

bool layout_load(const struct layout_field *field, const uint8_t *data, uint64_t *value)
{
    unsigned radix = radix_of(field);

    *value = 0;
    for (size_t place = field->width; place-- > 0;) {
        unsigned digit = data[offset_of(field, place)];
        if (radix < 256)
            digit = isdigit(digit) ? digit - '0' : isxdigit(digit) ? (digit | ' ') - 'a' + 10 : 256;
        if (digit >= radix)
            return false;
        *value = *value * radix + digit;
    }
    return true;
}

bool layout_can_hold(const struct layout_field *field, uint64_t value)
{
    for (size_t place = 0; place < field->width; place++)
        value /= radix_of(field);
    return value == 0;
}

void layout_store(const struct layout_field *field, uint8_t *data, uint64_t value)
{
    const char *digits = field->encoding == LAYOUT_HEX ? "0123456789abcdef" : "0123456789ABCDEF";
    unsigned radix = radix_of(field);

    for (size_t place = 0; place < field->width; place++, value /= radix)
        data[offset_of(field, place)] =
            radix == 256 ? (uint8_t)value : (uint8_t)digits[value % radix];
}

size_t layout_blank(const struct layout_field *field, struct bytes input)
{
    size_t size = field->width, room = MIN(input.size - field->at, size + MAX_TERMINATORS);

    while (field->blank == LAYOUT_SPACES && size < room && !(input.data[field->at + size] & ~' '))
        size++;
    memset(input.data + field->at, field->blank == LAYOUT_SPACES ? ' ' : 0, size);
    return size;
}

/* Edits */

static uint32_t after_removal(uint32_t offset, size_t at, size_t size)
{
    return (uint32_t)(offset <= at ? offset : offset - MIN(size, offset - at));
}

/* These two return whether the field is still whole. */
static bool follow_removal(struct layout_field *field, size_t at, size_t size)
{
    bool is_whole = field->at >= at + size || field->at + field->width <= at;

    field->at = after_removal(field->at, at, size);
    field->start = after_removal(field->start, at, size);
    field->end = after_removal(field->end, at, size);
    return is_whole;
}

static bool follow_insertion(struct layout_field *field, size_t at, uint32_t size, bool joins_start)
{
    bool is_whole = at <= field->at || at >= field->at + field->width;

    if (at < field->start || (at == field->start && !joins_start && at < field->end))
        field->start += size;
    field->end += at <= field->end ? size : 0;
    field->at += at <= field->at ? size : 0;
    return is_whole;
}

/* Bytes that are put before a span join it only at the input's start, or right behind its length.
 */
static bool opens_span(const struct input_layout *layout, size_t at)
{
    for (size_t i = 0; i < layout->fields.count; i++) {
        const struct layout_field *field = &layout->fields.items[i];
        if (field->role == LAYOUT_LENGTH && field->start == at && field->at + field->width == at)
            return true;
    }
    return at == 0;
}

void layout_edit(struct input_layout *layout, size_t at, size_t removed, size_t added)
{
    size_t kept = 0;

    if (removed == added)
        return;
    bool joins_start = added > removed && opens_span(layout, at + removed);
    for (size_t i = 0; i < layout->fields.count; i++) {
        struct layout_field field = layout->fields.items[i];
        if (removed > added
                ? follow_removal(&field, at + added, removed - added)
                : follow_insertion(&field, at + removed, (uint32_t)(added - removed), joins_start))
            layout->fields.items[kept++] = field;
    }
    layout->fields.count = kept;
}

void layout_splice(struct input_layout *layout, size_t cut, const struct input_layout *donor)
{
    size_t kept = 0;

    for (size_t i = 0; i < layout->fields.count; i++)
        if (layout->fields.items[i].at + layout->fields.items[i].width <= cut)
            layout->fields.items[kept++] = layout->fields.items[i];
    layout->fields.count = kept;
    for (size_t i = 0; i < donor->fields.count; i++)
        if (donor->fields.items[i].at >= cut)
            layout_add(layout, donor->fields.items[i]);
}

struct layout_record layout_record_of(const struct input_layout *layout,
                                      const struct layout_field *length)
{
    size_t start = MIN(length->at, length->start),
           end = MAX(length->at + length->width, length->end);
    size_t header = start;

    for (size_t i = 0; i < layout->fields.count; i++) {
        const struct layout_field *other = &layout->fields.items[i];
        if (!layout_is_size(other) && other->at == length->end)
            end = other->at + other->width;
    }
    /* A tag may come before the length. The record then begins where its neighbour ends. */
    for (size_t i = 0; i < layout->fields.count; i++) {
        const struct layout_field *other = &layout->fields.items[i];
        size_t edge = other->end > start ? other->start : MAX(other->end, other->at + other->width);
        if (other != length && edge <= start && edge + MAX_HEADER >= start &&
            (header == start || edge > header))
            header = edge;
        if (other != length && edge == start)
            return (struct layout_record){start, end - start};
    }
    return (struct layout_record){header, end - header};
}

static bool is_within(const struct layout_field *field, struct layout_record record)
{
    return MIN(field->at, field->start) >= record.at &&
           MAX(field->at + field->width, field->end) <= record.at + record.size;
}

void layout_insert_record(struct input_layout *layout, struct layout_record sibling,
                          const struct input_layout *from, struct layout_record record)
{
    struct input_layout arrived = {0};
    uint32_t size = (uint32_t)record.size, shift = (uint32_t)(sibling.at - record.at);

    layout_copy(&arrived, from); /* which may be `layout` itself */
    for (size_t i = 0; i < layout->fields.count; i++) {
        struct layout_field *field = &layout->fields.items[i];
        bool moves = is_within(field, sibling);
        field->start += moves || field->start > sibling.at ? size : 0;
        field->end += moves || field->end > sibling.at ? size : 0;
        field->at += field->at >= sibling.at ? size : 0;
    }
    for (size_t i = 0; i < arrived.fields.count; i++) {
        struct layout_field field = arrived.fields.items[i];
        if (!is_within(&field, record))
            continue;
        field.at += shift;
        field.start += shift;
        field.end += shift;
        layout_add(layout, field);
    }
    layout_free(&arrived);
}

/* Mending */

static bool fits(const struct layout_field *field, size_t size)
{
    return (size_t)field->at + field->width <= size && field->start <= field->end &&
           field->end <= size;
}

static bool says(const struct layout_field *field, struct bytes input, uint64_t wanted)
{
    uint64_t value;

    return layout_load(field, input.data, &value) && value == wanted;
}

static uint64_t compute(const struct layout_field *field, struct bytes input)
{
    uint8_t saved[LAYOUT_MAX_WIDTH + MAX_TERMINATORS];
    size_t n_saved = MIN(input.size - field->at, (size_t)field->width + MAX_TERMINATORS);

    memcpy(saved, input.data + field->at, n_saved);
    if (field->at >= field->start && field->at < field->end)
        layout_blank(field, input);
    uint64_t value = checksum_of(&checksums[field->algorithm], input.data + field->start,
                                 field->end - field->start);
    memcpy(input.data + field->at, saved, n_saved);
    return value;
}

void layout_mend(struct input_layout *layout, struct bytes input, enum mend_scope scope)
{
    for (size_t i = 0; i < layout->fields.count && scope == MEND_ALL; i++) {
        struct layout_field *field = &layout->fields.items[i];
        if (layout_is_size(field) && field->said != field->end - field->start &&
            fits(field, input.size) && says(field, input, field->said))
            layout_store(field, input.data, field->said = field->end - field->start);
    }
    for (size_t i = 0; i < layout->fields.count && scope != MEND_NOTHING; i++) {
        const struct layout_field *field = &layout->fields.items[i];
        if (field->role == LAYOUT_CHECKSUM && fits(field, input.size))
            layout_store(field, input.data, compute(field, input));
    }
}

bool layout_obey_length(struct input_layout *layout, struct bytes *input, size_t max_size)
{
    for (size_t i = 0; i < layout->fields.count; i++) {
        struct layout_field *field = &layout->fields.items[i];
        size_t old = field->end - field->start, end = field->end;
        uint64_t wanted;
        if (field->role != LAYOUT_LENGTH || !fits(field, input->size) ||
            !layout_load(field, input->data, &wanted) || wanted == field->said ||
            wanted > max_size || input->size - old + wanted > max_size ||
            (field->at >= field->start && field->at < end &&
             field->start + wanted < field->at + field->width))
            continue;
        size_t new_end = field->start + wanted, at = MIN(end, new_end);
        memmove(input->data + new_end, input->data + end, input->size - end);
        memset(input->data + at, FILLER, new_end - at);
        input->size = input->size - old + wanted;
        field->said = (uint32_t)wanted;
        layout_edit(layout, at, end - at, new_end - at);
        return true;
    }
    return false;
}

void layout_keep_right(struct input_layout *layout, struct bytes input)
{
    size_t kept = 0;

    for (size_t i = 0; i < layout->fields.count; i++) {
        struct layout_field field = layout->fields.items[i];
        field.said = field.end - field.start;
        if (fits(&field, input.size) &&
            (field.role == LAYOUT_OPAQUE ||
             says(&field, input, layout_is_size(&field) ? field.said : compute(&field, input))))
            layout->fields.items[kept++] = field;
    }
    layout->fields.count = kept;
}

/* The havoc operators. Each keeps the input's size within its limits. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "fuzz/mutate/mutate.h"

#define MAX_STEP 35        /* of small additions; AFL's figure */
#define MAX_BLOCK 32768    /* the most bytes that one operator moves */
#define SEARCH_WINDOW 1024 /* how far to look for a number or a word, so that cost stays flat */

static size_t below(struct mutation *m, size_t limit)
{
    return rng_below(m->rng, limit);
}

static bool coin(struct mutation *m)
{
    return rng_next(m->rng) & 1;
}

/* Where `length` bytes fit in the input. */
static size_t place_for(struct mutation *m, size_t length)
{
    return below(m, m->size - length + 1);
}

/* From 1 to `limit`, mostly short; 0 if the limit is. */
static size_t block_length(struct mutation *m, size_t limit)
{
    static const size_t ceilings[] = {4, 8, 16, 32, 32, 32, 128, 128, 128, 1500};
    size_t ceiling = ceilings[below(m, m->large_blocks ? COUNT_OF(ceilings) : 7)];

    if (ceiling == 1500 && below(m, 10) == 0)
        ceiling = MAX_BLOCK;
    return limit ? 1 + below(m, MIN(ceiling, limit)) : 0;
}

/* `bytes` must lie outside the input. */
static bool replace(struct mutation *m, size_t at, size_t removed, const void *bytes, size_t added)
{
    if (!mutation_resize(m, at, removed, added))
        return false;
    memcpy(m->data + at, bytes, added);
    return true;
}

static bool insert(struct mutation *m, const void *bytes, size_t length)
{
    return replace(m, place_for(m, 0), 0, bytes, length);
}

static bool overwrite(struct mutation *m, const void *bytes, size_t length)
{
    if (length == 0 || length > m->size)
        return false;
    memcpy(m->data + place_for(m, length), bytes, length);
    return true;
}

/* Bytes */

static bool flip_bit(struct mutation *m)
{
    size_t bit = below(m, m->size * 8);

    m->data[bit / 8] ^= (uint8_t)(1 << bit % 8);
    return true;
}

static bool random_byte(struct mutation *m)
{
    size_t at = place_for(m, 1);

    m->data[at] ^= (uint8_t)(1 + below(m, 255));
    return true;
}

static bool invert_byte(struct mutation *m)
{
    m->data[place_for(m, 1)] ^= 0xff;
    return true;
}

static bool printable_byte(struct mutation *m)
{
    uint8_t byte = (uint8_t)(' ' + below(m, '~' - ' ' + 1));

    return coin(m) ? insert(m, &byte, 1) : overwrite(m, &byte, 1);
}

/* Binary integers of 1, 2, 4 or 8 bytes, in either byte order */

struct field {
    size_t at, width;
    bool big_endian;
};

static struct field pick_field(struct mutation *m)
{
    static const uint8_t widths[] = {1, 1, 1, 1, 1, 2, 2, 2, 4, 4, 4, 8};
    struct field field = {.width = widths[below(m, COUNT_OF(widths))]};

    while (field.width > m->size)
        field.width /= 2;
    field.big_endian = coin(m);
    field.at = place_for(m, field.width);
    if (coin(m))
        field.at -= field.at % field.width; /* many formats align their fields */
    return field;
}

static uint64_t in_order(struct field field, uint64_t value)
{
    return field.big_endian ? __builtin_bswap64(value) >> (64 - 8 * field.width) : value;
}

static bool store(struct mutation *m, struct field field, uint64_t value)
{
    value = in_order(field, value);
    if (memcmp(m->data + field.at, &value, field.width) == 0)
        return false;
    memcpy(m->data + field.at, &value, field.width);
    return true;
}

static uint64_t small_step(struct mutation *m)
{
    uint64_t step = 1 + below(m, coin(m) ? MAX_STEP : 2);

    return coin(m) ? step : -step;
}

/* A value at which sizes and signs go wrong in an integer of `width` bytes. */
static uint64_t boundary_value(struct mutation *m, size_t width)
{
    static const int16_t round[] = {0, 0, -1, -1, 1, 16, 32, 64, 100, 1000, 1024, 4096};

    if (coin(m))
        return (uint64_t)round[below(m, COUNT_OF(round) - (width == 1 ? 3 : 0))];
    /* The limits of a signed or unsigned type that fits the field, give or take one. */
    size_t bits = 8 * MIN(width, (size_t)1 << below(m, 4));
    uint64_t limit = UINT64_C(1) << (bits - 1);
    limit <<= coin(m);
    limit += below(m, 3) - 1;
    return below(m, 4) ? limit : -limit;
}

static bool add_to_integer(struct mutation *m)
{
    struct field field = pick_field(m);
    uint64_t value = 0;

    memcpy(&value, m->data + field.at, field.width);
    return store(m, field, in_order(field, value) + small_step(m));
}

static bool boundary_integer(struct mutation *m)
{
    struct field field = pick_field(m);

    return store(m, field, boundary_value(m, field.width));
}

/* Tags, versions and counts are small; lengths and offsets stay within the file. */
static bool plausible_integer(struct mutation *m)
{
    struct field field = pick_field(m);

    return store(m, field, below(m, below(m, 4) ? 20 : m->size + 2));
}

/* Blocks */

static bool delete_block(struct mutation *m)
{
    size_t length = block_length(m, m->size - m->min_size);

    return mutation_resize(m, place_for(m, length), length, 0);
}

static bool cut_tail(struct mutation *m)
{
    size_t length = 1 + below(m, m->size - m->min_size);

    return mutation_resize(m, m->size - length, length, 0);
}

static bool clone_block(struct mutation *m)
{
    uint8_t block[MAX_BLOCK];
    size_t length = block_length(m, m->size);

    memcpy(block, m->data + place_for(m, length), length);
    return insert(m, block, length);
}

/* Repeats a record, or an opening bracket, which drives loops and recursion. */
static bool repeat_span(struct mutation *m, size_t at, size_t length)
{
    size_t copies = 1 + below(m, (size_t)1 << below(m, m->large_blocks ? 8 : 5));

    copies = MIN(copies, MAX_BLOCK / length);
    if (!mutation_resize(m, at + length, 0, copies * length))
        return false;
    for (size_t i = 1; i <= copies; i++)
        memcpy(m->data + at + i * length, m->data + at, length);
    return true;
}

static bool repeat_block(struct mutation *m)
{
    size_t length = block_length(m, MIN(m->size, 64));

    return repeat_span(m, place_for(m, length), length);
}

static bool copy_block(struct mutation *m)
{
    size_t length = block_length(m, m->size - 1);
    size_t from = place_for(m, length);
    size_t to = place_for(m, length);

    if (memcmp(m->data + to, m->data + from, length) == 0)
        return false;
    memmove(m->data + to, m->data + from, length);
    return true;
}

static bool swap_blocks(struct mutation *m)
{
    uint8_t block[MAX_BLOCK];
    size_t length = block_length(m, m->size / 2);
    size_t first = place_for(m, 2 * length);
    size_t second = first + length + place_for(m, first + 2 * length);

    memcpy(block, m->data + first, length);
    memcpy(m->data + first, m->data + second, length);
    memcpy(m->data + second, block, length);
    return length > 0;
}

static bool shuffle_block(struct mutation *m)
{
    size_t length = block_length(m, m->size);
    uint8_t *block = m->data + place_for(m, length);

    for (size_t i = length - 1; i > 0; i--) {
        size_t other = below(m, i + 1);
        uint8_t byte = block[i];
        block[i] = block[other];
        block[other] = byte;
    }
    return length > 1;
}

/* Noise, or a run of one byte. */
static size_t make_filler(struct mutation *m, uint8_t *block, size_t limit)
{
    size_t length = block_length(m, limit);
    size_t kind = below(m, 3);

    if (kind == 0)
        for (size_t i = 0; i < length; i++)
            block[i] = (uint8_t)rng_next(m->rng);
    else
        memset(block, kind == 1 ? (uint8_t)rng_next(m->rng) : m->data[place_for(m, 1)], length);
    return length;
}

static bool insert_filler(struct mutation *m)
{
    uint8_t block[MAX_BLOCK];

    return insert(m, block, make_filler(m, block, m->max_size - m->size));
}

static bool append_filler(struct mutation *m)
{
    uint8_t block[MAX_BLOCK];

    return replace(m, m->size, 0, block, make_filler(m, block, m->max_size - m->size));
}

static bool overwrite_filler(struct mutation *m)
{
    uint8_t block[MAX_BLOCK];

    return overwrite(m, block, make_filler(m, block, m->size));
}

/* Pieces of another entry */

static bool insert_from_donor(struct mutation *m)
{
    size_t length = block_length(m, m->donor.size);

    return length && insert(m, m->donor.data + below(m, m->donor.size - length + 1), length);
}

static bool overwrite_from_donor(struct mutation *m)
{
    size_t length = block_length(m, MIN(m->donor.size, m->size));

    return length && overwrite(m, m->donor.data + below(m, m->donor.size - length + 1), length);
}

/* Relatives share a layout, so what made the donor special often works at the same offset. */
static bool inherit_from_donor(struct mutation *m)
{
    size_t shared = MIN(m->donor.size, m->size);
    size_t at = below(m, shared);
    size_t end = MIN(shared, at + 4 * SEARCH_WINDOW);

    while (at < end && m->data[at] == m->donor.data[at])
        at++;
    if (at == end)
        return false;
    memcpy(m->data + at, m->donor.data + at, block_length(m, shared - at));
    return true;
}

/* Text */

struct byte_span {
    size_t at, length; /* a length of 0 means that there is none */
};

/* A whole run of bytes of one class, at or after a random place. */
static struct byte_span find_run(struct rng *rng, struct bytes text, int (*in_class)(int))
{
    size_t at = rng_below(rng, text.size);
    size_t floor = at - MIN(at, SEARCH_WINDOW), ceiling = MIN(text.size, at + SEARCH_WINDOW);

    while (at < ceiling && !in_class(text.data[at]))
        at++;
    size_t end = at;
    while (end < ceiling && in_class(text.data[end]))
        end++;
    while (end > at && at > floor && in_class(text.data[at - 1]))
        at--;
    return (struct byte_span){at, end - at};
}

static struct byte_span find_own_run(struct mutation *m, int (*in_class)(int))
{
    return find_run(m->rng, (struct bytes){m->data, m->size}, in_class);
}

static int is_in_word(int byte)
{
    return isalnum(byte) || byte == '_';
}

static int is_in_line(int byte)
{
    return byte != '\n';
}

static bool write_number(struct mutation *m, struct byte_span span, uint64_t value)
{
    char text[sizeof("-9223372036854775808")];
    int length = snprintf(text, sizeof(text), "%" PRId64, (int64_t)value);

    return replace(m, span.at, span.length, text, (size_t)length);
}

static uint64_t any_number(struct mutation *m)
{
    if (coin(m))
        return boundary_value(m, sizeof(uint64_t));
    size_t unused_bits = below(m, 64);
    return rng_next(m->rng) >> unused_bits;
}

static bool change_ascii_number(struct mutation *m)
{
    struct byte_span span = find_own_run(m, isdigit);
    uint64_t value = 0;

    if (span.length == 0)
        return false;
    for (size_t i = 0; i < span.length; i++)
        value = value * 10 + (uint64_t)(m->data[span.at + i] - '0');
    if (span.at > 0 && m->data[span.at - 1] == '-') {
        span = (struct byte_span){span.at - 1, span.length + 1};
        value = -value;
    }
    switch (below(m, 6)) {
    case 0:
        return write_number(m, span, value * 2);
    case 1:
        return write_number(m, span, (uint64_t)((int64_t)value / 2));
    case 2:
        return write_number(m, span, -value);
    case 3:
        return write_number(m, span, value + small_step(m));
    default:
        return write_number(m, span, any_number(m));
    }
}

static bool insert_ascii_number(struct mutation *m)
{
    struct byte_span span = {place_for(m, 0), 0};

    return write_number(m, span, any_number(m));
}

/* Deletes or repeats a word or a line, or exchanges it for one of the donor's. */
static bool edit_run(struct mutation *m, int (*in_class)(int))
{
    struct byte_span span = find_own_run(m, in_class);
    size_t with_separator = MIN(span.length + 1, m->size - span.at);

    if (span.length == 0)
        return false;
    switch (below(m, 4)) {
    case 0:
        return mutation_resize(m, span.at, with_separator, 0);
    case 1:
        return repeat_span(m, span.at, with_separator);
    default: {
        struct byte_span other = find_run(m->rng, m->donor, in_class);
        return other.length &&
               replace(m, span.at, span.length, m->donor.data + other.at, other.length);
    }
    }
}

static bool edit_word(struct mutation *m)
{
    return edit_run(m, is_in_word);
}

static bool edit_line(struct mutation *m)
{
    return edit_run(m, is_in_line);
}

/* Dictionary tokens */

static const struct bytes *pick_token(struct mutation *m)
{
    size_t count = m->dictionary->tokens.count;

    return count ? &m->dictionary->tokens.items[below(m, count)] : NULL;
}

static bool insert_token(struct mutation *m)
{
    const struct bytes *token = pick_token(m);

    return token && insert(m, token->data, token->size);
}

static bool overwrite_token(struct mutation *m)
{
    const struct bytes *token = pick_token(m);

    return token && overwrite(m, token->data, token->size);
}

static bool token_for_word(struct mutation *m)
{
    const struct bytes *token = pick_token(m);

    if (!token)
        return false;
    struct byte_span span = find_own_run(m, is_in_word);
    return span.length && replace(m, span.at, span.length, token->data, token->size);
}

/* In a binary format, a change of length moves every later field, so those weigh less there. */
const struct havoc_operator havoc_operators[] = {
    {"flip bit", flip_bit, 12, 6},
    {"random byte", random_byte, 12, 6},
    {"invert byte", invert_byte, 2, 1},
    {"printable byte", printable_byte, 1, 14},
    {"add to integer", add_to_integer, 20, 6},
    {"boundary integer", boundary_integer, 14, 3},
    {"plausible integer", plausible_integer, 10, 1},
    {"delete block", delete_block, 4, 8},
    {"cut tail", cut_tail, 1, 1},
    {"clone block", clone_block, 3, 8},
    {"repeat block", repeat_block, 1, 3},
    {"copy block", copy_block, 6, 5},
    {"swap blocks", swap_blocks, 2, 2},
    {"shuffle block", shuffle_block, 1, 1},
    {"insert filler", insert_filler, 1, 2},
    {"append filler", append_filler, 1, 1},
    {"overwrite filler", overwrite_filler, 3, 1},
    {"insert from donor", insert_from_donor, 2, 8},
    {"overwrite from donor", overwrite_from_donor, 4, 5},
    {"inherit from donor", inherit_from_donor, 5, 2},
    {"change ASCII number", change_ascii_number, 1, 5},
    {"insert ASCII number", insert_ascii_number, 0, 2},
    {"edit word", edit_word, 0, 4},
    {"edit line", edit_line, 0, 3},
    {"insert token", insert_token, 4, 10},
    {"overwrite token", overwrite_token, 8, 6},
    {"token for word", token_for_word, 1, 8},
};
const size_t havoc_operator_count = COUNT_OF(havoc_operators);

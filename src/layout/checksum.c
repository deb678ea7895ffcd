#include "layout/checksum.h"

#include <string.h>

#include "base/map.h"
#include "base/memory.h"

#define ONES UINT64_MAX
/* A narrow sum has matches everywhere, so only this many starts are paired with each end. */
#define MAX_STARTS 32
/* What a range loses for lying apart from its field is more than any length can make up. */
#define GAP_WEIGHT ((int64_t)1 << 32)
/* Searching for trailers takes time with the square of this. */
#define MAX_TRAILED 1024

/* The CRCs have the names and parameters of the RevEng catalogue. */
const struct checksum checksums[] = {
    {"CRC-32", CHECKSUM_CRC, 4, 1, false, 0x04c11db7, ONES, ONES},
    {"Adler-32", CHECKSUM_FLETCHER, 4, 1, false, 65521, 1, 0},
    {"CRC-32C", CHECKSUM_CRC, 4, 1, false, 0x1edc6f41, ONES, ONES},
    {"CRC-32/JAMCRC", CHECKSUM_CRC, 4, 1, false, 0x04c11db7, ONES, 0},
    {"CRC-32/BZIP2", CHECKSUM_CRC, 4, 1, true, 0x04c11db7, ONES, ONES},
    {"CRC-32/MPEG-2", CHECKSUM_CRC, 4, 1, true, 0x04c11db7, ONES, 0},
    {"CRC-32 of Ogg", CHECKSUM_CRC, 4, 1, true, 0x04c11db7, 0, 0},
    {"CRC-32 from 0", CHECKSUM_CRC, 4, 1, false, 0x04c11db7, 0, 0},
    {"CRC-32C of ext4", CHECKSUM_CRC, 4, 1, false, 0x1edc6f41, ONES, 0},
    {"CRC-64/XZ", CHECKSUM_CRC, 8, 1, false, 0x42f0e1eba9ea3693, ONES, ONES},
    {"32-bit sum", CHECKSUM_SUM, 4, 1, false, 0, 0, 0},
    {"32-bit sum of LE words", CHECKSUM_SUM, 4, 4, false, 0, 0, 0},
    {"32-bit sum of BE words", CHECKSUM_SUM, 4, 4, true, 0, 0, 0},
    {"16-bit sum", CHECKSUM_SUM, 2, 1, false, 0, 0, 0},
    {"inverted 16-bit sum", CHECKSUM_SUM, 2, 1, false, 0, 0, ONES},
    {"negated 16-bit sum", CHECKSUM_SUM, 2, 1, false, 0, ONES, ONES},
    {"Internet checksum", CHECKSUM_SUM, 2, 2, true, 65535, 0, ONES},
    {"16-bit sum of LE words", CHECKSUM_SUM, 2, 2, false, 0, 0, 0},
    {"16-bit sum of BE words", CHECKSUM_SUM, 2, 2, true, 0, 0, 0},
    {"Fletcher-16", CHECKSUM_FLETCHER, 2, 1, false, 255, 0, 0},
    {"CRC-16/ARC", CHECKSUM_CRC, 2, 1, false, 0x8005, 0, 0},
    {"CRC-16/MODBUS", CHECKSUM_CRC, 2, 1, false, 0x8005, ONES, 0},
    {"CRC-16/UMTS", CHECKSUM_CRC, 2, 1, true, 0x8005, 0, 0},
    {"CRC-16/XMODEM", CHECKSUM_CRC, 2, 1, true, 0x1021, 0, 0},
    {"CRC-16/IBM-3740", CHECKSUM_CRC, 2, 1, true, 0x1021, ONES, 0},
    {"CRC-16/KERMIT", CHECKSUM_CRC, 2, 1, false, 0x1021, 0, 0},
    {"CRC-16/IBM-SDLC", CHECKSUM_CRC, 2, 1, false, 0x1021, ONES, ONES},
    {"8-bit sum", CHECKSUM_SUM, 1, 1, false, 0, 0, 0},
    {"inverted 8-bit sum", CHECKSUM_SUM, 1, 1, false, 0, 0, ONES},
    {"negated 8-bit sum", CHECKSUM_SUM, 1, 1, false, 0, ONES, ONES},
    {"8-bit xor", CHECKSUM_XOR, 1, 1, false, 0, 0, 0},
    {"CRC-8/SMBUS", CHECKSUM_CRC, 1, 1, true, 0x07, 0, 0},
    {"CRC-8/MAXIM-DOW", CHECKSUM_CRC, 1, 1, false, 0x31, 0, 0},
};
const size_t checksum_count = COUNT_OF(checksums);

const struct checksum *checksum_named(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(checksums); i++)
        if (strcmp(checksums[i].name, name) == 0)
            return &checksums[i];
    return NULL;
}

static uint64_t mask_of(const struct checksum *algorithm)
{
    return ONES >> (64 - 8 * algorithm->width);
}

static uint64_t reflect(uint64_t value, unsigned width)
{
    value = (value & 0x5555555555555555) << 1 | (value >> 1 & 0x5555555555555555);
    value = (value & 0x3333333333333333) << 2 | (value >> 2 & 0x3333333333333333);
    value = (value & 0x0f0f0f0f0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f0f0f0f0f);
    return __builtin_bswap64(value) >> (64 - 8 * width);
}

/* Every CRC runs low bit first here. For the others, the bytes and the result are reflected. */
struct crc_tables {
    uint64_t polynomial, step[256];
    uint8_t byte[256];
};

static const struct crc_tables *tables_of(const struct checksum *crc)
{
    static struct crc_tables cache[COUNT_OF(checksums)];
    struct crc_tables *tables = &cache[crc - checksums];

    if (tables->polynomial)
        return tables;
    tables->polynomial = reflect(crc->divisor, crc->width);
    for (unsigned byte = 0; byte < 256; byte++) {
        uint64_t state = byte;
        for (int bit = 0; bit < 8; bit++)
            state = state >> 1 ^ (state & 1 ? tables->polynomial : 0);
        tables->step[byte] = state;
        tables->byte[byte] = (uint8_t)(crc->high_first ? reflect(byte, 1) : byte);
    }
    return tables;
}

static uint64_t crc_step(const struct crc_tables *tables, uint64_t state, uint8_t byte)
{
    return state >> 8 ^ tables->step[(uint8_t)state ^ tables->byte[byte]];
}

/* From the state to the result, and equally back. */
static uint64_t crc_turn(const struct checksum *crc, uint64_t value)
{
    return ((crc->high_first ? reflect(value, crc->width) : value) ^ crc->final_xor) & mask_of(crc);
}

static uint64_t term_of(const struct checksum *sum, size_t index, uint8_t byte)
{
    size_t place = index & (sum->word - 1U);

    return (uint64_t)byte << 8 * (sum->high_first ? sum->word - 1 - place : place);
}

uint64_t checksum_of(const struct checksum *algorithm, const uint8_t *data, size_t size)
{
    uint64_t state = algorithm->init & mask_of(algorithm), second = 0;
    const struct crc_tables *tables;

    switch (algorithm->family) {
    case CHECKSUM_CRC:
        tables = tables_of(algorithm);
        for (size_t i = 0; i < size; i++)
            state = crc_step(tables, state, data[i]);
        return crc_turn(algorithm, state);
    case CHECKSUM_FLETCHER: /* 64 bits hold both sums of the largest input */
        for (size_t i = 0; i < size; i++)
            second += state += data[i];
        return second % algorithm->divisor << 4 * algorithm->width | state % algorithm->divisor;
    case CHECKSUM_SUM:
        for (size_t i = 0; i < size; i++)
            state += term_of(algorithm, i, data[i]);
        if (algorithm->divisor && state) /* in ones' complement, a carry comes round */
            state = (state - 1) % algorithm->divisor + 1;
        break;
    case CHECKSUM_XOR:
        for (size_t i = 0; i < size; i++)
            state ^= data[i];
        break;
    }
    return (state ^ algorithm->final_xor) & mask_of(algorithm);
}

/*
 * Each algorithm is linear, so "these bytes give the value" can be rearranged into an equation with
 * only the start on one side and only the end on the other. These are the sides, for each offset.
 */
struct keys {
    uint64_t *of_start, *of_end;
};

static uint64_t crc_unstep(const struct checksum *crc, uint64_t polynomial, uint64_t state)
{
    uint64_t top = state >> (8 * crc->width - 1);

    return (state ^ (polynomial & -top)) << 1 | top;
}

/* The first state, the last one and each bit between are all wound back to offset 0. */
static void crc_keys(const struct checksum *crc, const struct checksum_query *query,
                     struct keys keys)
{
    const struct crc_tables *tables = tables_of(crc);
    uint64_t first = crc->init & mask_of(crc), last = crc_turn(crc, query->value);
    uint64_t prefix = 0, unit = 1;

    for (size_t at = 0;; at++) {
        keys.of_start[at] = prefix ^ first;
        keys.of_end[at] = prefix ^ last;
        if (at == query->input.size)
            return;
        for (unsigned bit = 0, byte = tables->byte[query->input.data[at]]; bit < 8; bit++) {
            prefix ^= unit & -(uint64_t)(byte >> bit & 1);
            unit = crc_unstep(crc, tables->polynomial, unit);
            first = crc_unstep(crc, tables->polynomial, first);
            last = crc_unstep(crc, tables->polynomial, last);
        }
    }
}

/* The second sum is end * first sum - start * init - the sum of offset * byte. */
static void fletcher_keys(const struct checksum *fletcher, const struct checksum_query *query,
                          struct keys keys)
{
    uint64_t m = fletcher->divisor, half = 4U * fletcher->width, plain = 0, weighted = 0;
    uint64_t second = query->value >> half, first = query->value - (second << half);

    for (size_t at = 0;; at++) {
        keys.of_start[at] = plain % m << 32 | (weighted + at * (m - fletcher->init)) % m;
        keys.of_end[at] = (plain + fletcher->init + m - first % m) % m << 32 |
                          (weighted + second + at * (m - first % m)) % m;
        if (at == query->input.size)
            return;
        plain += query->input.data[at];
        weighted += at * query->input.data[at];
    }
}

/* Holds for the starts that are `phase` past a multiple of the word. */
static void sum_keys(const struct checksum *sum, const struct checksum_query *query, size_t phase,
                     struct keys keys)
{
    uint64_t mask = mask_of(sum), m = sum->divisor ? sum->divisor : mask + 1, prefix = 0;
    uint64_t wanted = (((query->value ^ sum->final_xor) - sum->init) & mask) % m;
    bool is_xor = sum->family == CHECKSUM_XOR;

    for (size_t at = 0;; at++) {
        keys.of_start[at] = prefix;
        keys.of_end[at] = is_xor ? prefix ^ wanted : (prefix + m - wanted) % m;
        if (at == query->input.size)
            return;
        uint64_t term = term_of(sum, at - phase, query->input.data[at]);
        prefix = is_xor ? prefix ^ term : (prefix + term) % m;
    }
}

struct ranking {
    const struct checksum_query *query;
    struct checksum_range *best;
    size_t count, most;
};

static int64_t merit_of(const struct checksum_query *query, const struct checksum_range *range)
{
    int64_t gap = range->last < query->field        ? query->field - range->last
                  : range->first > query->field_end ? range->first - query->field_end
                                                    : 0;

    /* Most ranges stop at the field, or else run from the input's start or to its end. */
    bool holds_field = range->start < query->field && range->end > query->field_end;
    if (range->first == 0 || range->last == query->input.size)
        gap = MIN(gap, 1);
    else if (holds_field)
        gap = 2;
    return (int64_t)(range->end - range->start) - (2 * gap + holds_field) * GAP_WEIGHT;
}

static void rank(struct ranking *ranking, struct checksum_range range)
{
    int64_t merit = merit_of(ranking->query, &range);
    size_t place = ranking->count;

    while (place > 0 && merit > merit_of(ranking->query, &ranking->best[place - 1]))
        place--;
    if (place == ranking->most)
        return;
    ranking->count = MIN(ranking->count + 1, ranking->most);
    memmove(ranking->best + place + 1, ranking->best + place,
            (ranking->count - 1 - place) * sizeof(range));
    ranking->best[place] = range;
}

/* A run of offsets with one key is taken as a whole. */
struct start_run {
    uint32_t first, start, earlier; /* `earlier` is the last run before with the same key */
};

static void pair_keys(struct keys keys, size_t phase, size_t word, struct ranking *ranking)
{
    uint32_t size = (uint32_t)ranking->query->input.size, covered = ranking->query->covered;
    struct start_run *runs = mem_resize(NULL, size + 1, sizeof(*runs));
    struct map latest = {0};
    uint32_t count = 0;

    for (uint32_t at = 0, end = 1; at < size; at++, end++) {
        if (at <= covered && at % word == phase) {
            if (count && keys.of_start[at] == keys.of_start[runs[count - 1].start]) {
                runs[count - 1].start = at;
            } else {
                runs[count] = (struct start_run){at, at, map_get(&latest, keys.of_start[at])};
                map_put(&latest, keys.of_start[at], count++);
            }
        }
        if (covered != CHECKSUM_ANYWHERE && at < covered)
            continue;
        if (at != covered && at > 0 && keys.of_end[end] == keys.of_end[at])
            continue;
        uint32_t index = map_get(&latest, keys.of_end[end]), last = end;
        while (index != MAP_NONE && last < size && keys.of_end[last + 1] == keys.of_end[end])
            last++;
        for (int n = 0; index != MAP_NONE && n < MAX_STARTS; n++, index = runs[index].earlier)
            rank(ranking, (struct checksum_range){runs[index].first, runs[index].start, end, last});
    }
    map_free(&latest);
    free(runs);
}

size_t checksum_find(const struct checksum *algorithm, const struct checksum_query *query,
                     struct checksum_range *out, size_t most)
{
    struct ranking ranking = {query, out, .most = most};
    size_t n_keys = query->input.size + 1;

    if (query->value > mask_of(algorithm))
        return 0;
    struct keys keys = {.of_start = mem_resize(NULL, 2 * n_keys, sizeof(uint64_t))};
    keys.of_end = keys.of_start + n_keys;
    for (size_t phase = 0; phase < algorithm->word; phase++) {
        if (algorithm->family == CHECKSUM_CRC)
            crc_keys(algorithm, query, keys);
        else if (algorithm->family == CHECKSUM_FLETCHER)
            fletcher_keys(algorithm, query, keys);
        else
            sum_keys(algorithm, query, phase, keys);
        pair_keys(keys, phase, algorithm->word, &ranking);
    }
    free(keys.of_start);
    return ranking.count;
}

size_t checksum_next_trailer(const struct checksum *crc, struct bytes input, size_t from)
{
    const struct crc_tables *tables = tables_of(crc);

    for (size_t at = from; at + crc->width <= input.size; at++) {
        uint64_t stored = 0;
        memcpy(&stored, input.data + at, crc->width);
        uint64_t swapped = __builtin_bswap64(stored) >> (64 - 8 * crc->width);
        uint64_t states[] = {crc_turn(crc, stored), crc_turn(crc, swapped)};
        /* Both readings are wound back through the bytes, until one is the first state. */
        for (size_t back = 1; back <= MIN(at, MAX_TRAILED) && stored + 1 > 1; back++) {
            for (int order = 0; order < 2; order++) {
                for (int bit = 0; bit < 8; bit++)
                    states[order] = crc_unstep(crc, tables->polynomial, states[order]);
                states[order] ^= tables->byte[input.data[at - back]];
                if (states[order] == (crc->init & mask_of(crc)))
                    return at;
            }
        }
    }
    return input.size;
}

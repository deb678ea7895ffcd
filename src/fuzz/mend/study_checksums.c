/*
 * Where to look for checksums. In a valid input, one shows as a comparison of two equal values that
 * are no constants, and which stand in the input (Aschermann et al., "Redqueen", NDSS 2019).
 */
#include <ctype.h>
#include <string.h>

#include "fuzz/mend/forks.h"
#include "fuzz/mend/study.h"
#include "layout/checksum.h"

#define FIRST_HITS 4
#define MAX_READINGS 4096
#define DOUBTS 3
#define MAX_DOUBTFUL 48 /* suspects in one probe whose values fit a byte */
#define MAX_PLACES 3    /* that are tried for one value */
#define MAX_FAILURES_IN_INPUT 4
#define MAX_FAILURES 6 /* after which a site that has never had a checksum is left alone */
#define PROVEN (MAP_NONE - 1)
/* Counters and tags are small, and stand in most inputs by chance. */
#define LEAST_VALUE 8
#define MAX_DIGITS 20
#define WALL_SAMPLES 24
#define WALL_FORKS 4
#define GUESSED_HEADER 32
#define MAX_TRAILER_SEARCH 4096

static uint64_t site_key(const struct compare_site *site)
{
    return hash_mix(site->point.vaddr) + site->point.module;
}

static uint32_t count_of(const struct map *counts, uint64_t key)
{
    uint32_t count = map_get(counts, key);

    return count == MAP_NONE ? 0 : count;
}

static bool is_proven(const struct mender *mender, const struct compare_site *site)
{
    return count_of(&mender->site_failures, site_key(site)) == PROVEN;
}

static bool compares_variables(const struct compare_site *site)
{
    return site->kind == SITE_BYTES ||
           (site->kind == SITE_NUMBERS && !site->ordered && !site->cases &&
            site->point.operands[0].kind != OPERAND_IMMEDIATE &&
            site->point.operands[1].kind != OPERAND_IMMEDIATE);
}

/* A site without a checksum is read for the 1st, 4th, 16th... input that reaches it. */
static bool is_due(const struct study *study, const struct compare_site *site)
{
    struct mender *mender = study->mender;
    uint32_t visits = count_of(&mender->site_visits, site_key(site)) + 1;

    map_put(&mender->site_visits, site_key(site), visits);
    return study->thorough || is_proven(mender, site) ||
           (count_of(&mender->site_failures, site_key(site)) < MAX_FAILURES &&
            !(visits & (visits - 1)) && visits & 0x55555555);
}

static void keep_sites(const struct study *study, site_list *sites, bool only_proven)
{
    size_t kept = 0;

    for (size_t i = 0; i < sites->count; i++) {
        const struct compare_site *site = &sites->items[i];
        if (only_proven ? is_proven(study->mender, site)
                        : compares_variables(site) && is_due(study, site))
            sites->items[kept++] = *site;
    }
    sites->count = kept;
}

struct hunt {
    struct study *study;
    const struct compare_site *site;
    struct map cleared; /* the places that have been tried in vain */
    unsigned n_tried;   /* for the present reading */
};

static bool try_field(struct hunt *hunt, size_t at, size_t width, enum layout_encoding encoding)
{
    struct study_suspect suspect = {
        {(uint32_t)at, .width = (uint8_t)width, .encoding = (uint8_t)encoding}, hunt->site};
    uint64_t key = hash_mix(at << 8 | width) + (uintptr_t)hunt->site;

    if (map_get(&hunt->cleared, key) != MAP_NONE)
        return false;
    hunt->n_tried++;
    if (study_suspect(hunt->study, &suspect))
        return true;
    map_put(&hunt->cleared, key, 0);
    return false;
}

static bool try_bytes(struct hunt *hunt, const uint8_t *bytes, size_t width,
                      enum layout_encoding encoding)
{
    struct bytes input = hunt->study->input;
    const uint8_t *at = input.data, *end = input.data + input.size;

    for (unsigned n = 0; n < MAX_PLACES && (at = memmem(at, (size_t)(end - at), bytes, width));
         at++) {
        size_t offset = (size_t)(at - input.data);
        /* Equal records have equal checksums, so one that is known does not end the search. */
        bool is_known = layout_field_at(hunt->study->layout, offset, width);
        bool found = try_field(hunt, offset, width, encoding);
        if (found && (!is_known || !memmem(at + 1, (size_t)(end - at - 1), bytes, width)))
            return true;
        n += !is_known;
    }
    return false;
}

static bool try_binary(struct hunt *hunt, uint64_t value, size_t most_width)
{
    for (size_t width = sizeof(value); width > 0; width /= 2) {
        uint64_t swapped = __builtin_bswap64(value) >> (64 - 8 * width);
        /* The high half of 64 bits is seldom part of a field. */
        if (width > most_width || cut_to_width(value, (unsigned)width) != value ||
            (width == sizeof(value) && value <= UINT32_MAX))
            continue;
        if (try_bytes(hunt, (const uint8_t *)&value, width, LAYOUT_LITTLE_ENDIAN) ||
            (width > 1 && try_bytes(hunt, (const uint8_t *)&swapped, width, LAYOUT_BIG_ENDIAN)))
            return true;
    }
    return false;
}

static bool try_digits(struct hunt *hunt, uint64_t value)
{
    struct bytes input = hunt->study->input;

    for (int encoding = LAYOUT_OCTAL; encoding <= LAYOUT_UPPER_HEX; encoding++) {
        uint8_t text[MAX_DIGITS + 2];
        size_t zeroes = 0;
        layout_store(&(struct layout_field){.width = sizeof(text), .encoding = (uint8_t)encoding},
                     text, value);
        while (text[zeroes] == '0')
            zeroes++;
        size_t size = sizeof(text) - zeroes;
        const uint8_t *at = input.data, *end = input.data + input.size;
        for (unsigned n = 0; size > 1 && n < MAX_PLACES &&
                             (at = memmem(at, (size_t)(end - at), text + zeroes, size));
             at++) {
            size_t start = (size_t)(at - input.data), stop = start + size;
            while (start > 0 && input.data[start - 1] == '0' && stop - start < MAX_DIGITS)
                start--;
            if (stop < input.size && isdigit(input.data[stop]))
                continue;
            if (try_field(hunt, start, stop - start, (enum layout_encoding)encoding))
                return true;
            n++;
        }
    }
    return false;
}

static bool try_reading(struct hunt *hunt, const struct probe_reading *reading)
{
    size_t size = reading->size[0];
    uint64_t sides[2] = {0};

    if (size != reading->size[1] || size == 0 || size > LAYOUT_MAX_WIDTH)
        return false;
    if (size > sizeof(sides[0]))
        return memcmp(reading->data[0], reading->data[1], size) == 0 &&
               try_bytes(hunt, reading->data[0], size, LAYOUT_LITTLE_ENDIAN);
    memcpy(&sides[0], reading->data[0], size);
    memcpy(&sides[1], reading->data[1], size);
    /* A compiler may move a CRC's last inversion to the other side, or behind an xor of both. */
    uint64_t inverse = cut_to_width(~sides[0], (unsigned)size);
    if ((sides[1] != sides[0] && sides[1] != inverse) || MIN(sides[0], inverse) < LEAST_VALUE)
        return false;
    return try_binary(hunt, sides[0], size) || try_digits(hunt, sides[0]) ||
           (size >= 2 && try_binary(hunt, inverse, size));
}

/* The fewer bytes a value takes, the likelier it is to stand in the input by chance. */
static size_t doubt_of(const struct probe_reading *reading)
{
    size_t size = reading->size[0];

    while (size > 0 && reading->data[0][size - 1] == 0)
        size--;
    return size > 2 ? 0 : size > 1 ? 1 : 2;
}

/* Wide values first, and those in the order of the hits: each check then hides fewer others. */
static void try_sites(struct study *study, const site_list *sites, uint32_t max_hits_each)
{
    struct mender *mender = study->mender;
    struct hunt hunt = {.study = study};
    struct probe_log log = {0};

    if (!sites->count || !study_goes_on(study))
        return;
    mender->probe(mender->context, sites,
                  (struct site_limits){max_hits_each, .readings = MAX_READINGS}, study->input,
                  &log);
    unsigned n_doubtful = 0, *failures = mem_alloc(sites->count, sizeof(*failures));
    for (size_t i = 0;
         i < DOUBTS * log.readings.count && n_doubtful < MAX_DOUBTFUL && study_goes_on(study);
         i++) {
        const struct probe_reading *reading = &log.readings.items[i % log.readings.count];
        hunt.site = &sites->items[reading->point];
        hunt.n_tried = 0;
        uint64_t key = site_key(hunt.site);
        if (doubt_of(reading) != i / log.readings.count ||
            failures[reading->point] == MAX_FAILURES_IN_INPUT)
            continue;
        if (try_reading(&hunt, reading)) {
            map_put(&mender->site_failures, key, PROVEN);
            failures[reading->point] = 0;
        } else if (hunt.n_tried) {
            failures[reading->point]++;
            n_doubtful += doubt_of(reading) == DOUBTS - 1 ? hunt.n_tried : 0;
            if (!is_proven(mender, hunt.site))
                map_put(&mender->site_failures, key, count_of(&mender->site_failures, key) + 1);
        }
    }
    free(failures);
    map_free(&hunt.cleared);
    array_free(&log.readings);
}

/* Looks for one branch that turns the input away for a change in most of its bytes. */
static bool find_wall(struct study *study, edge_id *wall)
{
    size_t size = study->input.size, n_samples = MIN(size, WALL_SAMPLES), n_run = 0;
    struct edge_table *table = study->mender->table;
    struct map counts = {0};
    uint32_t most = 0;

    for (size_t i = 0; i < n_samples && 2 * (n_run - most) <= n_samples; i++) {
        struct fork forks[WALL_FORKS];
        size_t at = i * size / n_samples;
        if (layout_field_at(study->layout, at, 1))
            continue;
        study_reset(study);
        study->copy.data[at] ^= 1;
        const struct hits *hits = study_run(study);
        size_t count = hits ? forks_find(table, &study->path, hits, forks, WALL_FORKS) : 0;
        for (const struct fork *fork = forks; fork < forks + count; fork++) {
            if (forks_rejoins(table, &study->path, hits, *fork))
                continue;
            uint32_t times = count_of(&counts, fork->rejects) + 1;
            map_put(&counts, fork->rejects, times);
            *wall = times > most ? fork->rejects : *wall;
            most = MAX(most, times);
        }
        n_run++;
    }
    map_free(&counts);
    return most >= WALL_FORKS && 2 * (size_t)most > n_run;
}

static void try_sites_before(struct study *study, const site_list *sites, edge_id wall)
{
    site_list near = {0};

    for (size_t i = 0; i < sites->count; i++)
        if (forks_follows_site(study->mender->table, &sites->items[i], wall))
            array_push(&near, sites->items[i]);
    try_sites(study, &near, FIRST_HITS);
    array_free(&near);
}

/* A program that sums up the checksum too, and expects a constant, compares nothing that shows. */
static void guess(struct study *study)
{
    struct bytes start = {study->input.data, MIN(study->input.size, MAX_TRAILER_SEARCH)};
    size_t size = study->input.size, n_known = study->layout->fields.count;
    struct hunt hunt = {.study = study};

    for (size_t at = 0; (at = checksum_next_trailer(checksums, start, at)) < start.size; at++)
        try_field(&hunt, at, checksums->width, LAYOUT_LITTLE_ENDIAN);
    for (size_t width = 4; width > 0 && study->layout->fields.count == n_known; width /= 2)
        if (width < size)
            try_field(&hunt, size - width, width, LAYOUT_LITTLE_ENDIAN);
    for (size_t width = 4; width > 1; width /= 2)
        for (size_t at = 0;
             at + width <= MIN(size, GUESSED_HEADER) && study->layout->fields.count == n_known;
             at++)
            try_field(&hunt, at, width, LAYOUT_LITTLE_ENDIAN);
    map_free(&hunt.cleared);
}

/* An input that is the first to take some branch may be the first that passes a check there. */
static void renew_sites(struct study *study)
{
    struct mender *mender = study->mender;
    struct hits fresh = {0};
    site_list sites = {0};

    hits_reserve(&fresh, edge_table_count(mender->table));
    hits_reserve(&mender->studied, edge_table_count(mender->table));
    for (size_t i = 0; i < study->path.n_touched; i++) {
        edge_id edge = study->path.touched[i];
        if (!hits_on(&mender->studied, edge))
            hits_add(&fresh, edge, 1);
        hits_add(&mender->studied, edge, 1);
    }
    frontier_choose(mender->frontier, &fresh, CHOOSE_ALL, &sites);
    for (size_t i = 0; i < sites.count; i++)
        map_put(&mender->site_visits, site_key(&sites.items[i]), 0);
    array_free(&sites);
    hits_free(&fresh);
}

void study_checksums(struct study *study)
{
    size_t n_known = study->layout->fields.count;
    site_list sites = {0};
    edge_id wall = 0;

    renew_sites(study);
    frontier_choose(study->mender->frontier, &study->path, CHOOSE_ALL, &sites);
    keep_sites(study, &sites, false);
    size_t n_proven = 0;
    for (size_t i = 0; i < sites.count; i++)
        n_proven += is_proven(study->mender, &sites.items[i]);
    if (n_proven < sites.count)
        try_sites(study, &sites, FIRST_HITS);
    bool has_wall = study->thorough && find_wall(study, &wall);
    if (has_wall) {
        try_sites_before(study, &sites, wall);
        /* Two checks behind one branch yield only in the right order. */
        if (study->layout->fields.count > n_known)
            try_sites(study, &sites, FIRST_HITS);
    }
    keep_sites(study, &sites, true);
    try_sites(study, &sites, LAYOUT_MAX_FIELDS);
    array_free(&sites);
    study_like_records(study);
    while (has_wall && find_wall(study, &wall)) {
        n_known = study->layout->fields.count;
        if (study_may_be_binary(study))
            guess(study);
        if (study->layout->fields.count == n_known) {
            mender_add_check(study->mender, wall);
            break;
        }
    }
}

#include "fuzz/stages/solver/goals.h"

#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "fuzz/stages/solver/match.h"

#define FEW_RIVALS 4
#define MANY_RIVALS 16
#define MAX_CASES 256
#define MAX_LEARNT_WORDS 1024
#define MIN_WORD_SIZE 2
/* What an unknown function is taken to compare, if that is not text. */
#define GUESSED_SIZE 32
/* Two of the widest characters. */
#define KEYWORD_START 8

struct deriver {
    const struct evidence *evidence;
    struct input_view paired, alone;
    struct map twin_readings, seen;
    struct matcher matcher;
    const struct compare_site *site;
    const struct probe_reading *readings[2]; /* of the current hit, in each twin */
};

static uint64_t value_of(const struct probe_reading *reading, int side)
{
    uint64_t value = 0;

    memcpy(&value, reading->data[side], MIN(reading->size[side], sizeof(value)));
    return value;
}

static bool is_constant(const struct deriver *deriver, int side)
{
    const struct probe_reading *const *readings = deriver->readings;

    return readings[0]->size[side] == readings[1]->size[side] &&
           memcmp(readings[0]->data[side], readings[1]->data[side], readings[0]->size[side]) == 0;
}

/* Another thread, or a loop that ran differently, may have made strangers of the two readings. */
static void seek_alone(struct deriver *deriver, struct number_goal goal)
{
    struct matcher matcher = deriver->matcher;

    matcher.view = &deriver->alone;
    goal.have[1] = goal.have[0];
    if (goal.have[0] > UINT16_MAX && !match_fields(&matcher, &goal))
        match_numerals(&matcher, &goal);
}

static void seek_number(struct deriver *deriver, int side, const uint64_t *wanted, size_t n_wanted)
{
    const struct matcher *matcher = &deriver->matcher;
    struct number_goal goal = {
        {value_of(deriver->readings[0], side), value_of(deriver->readings[1], side)},
        deriver->site->point.width,
        wanted,
        n_wanted};

    if (!n_wanted || deriver->site->point.operands[side].kind == OPERAND_IMMEDIATE)
        return;
    bool found = match_fields(matcher, &goal);
    found |= match_numerals(matcher, &goal);
    if (goal.have[0] != goal.have[1] && !found)
        seek_alone(deriver, goal);
    else if (goal.have[0] == goal.have[1] && deriver->site->open && is_constant(deriver, !side))
        match_blindly(matcher, &goal, deriver->evidence->used);
}

static void derive_numbers(struct deriver *deriver)
{
    const struct compare_site *site = deriver->site;
    bool varies = !is_constant(deriver, 0) || !is_constant(deriver, 1);

    for (int side = 0; side < 2; side++) {
        uint64_t have = value_of(deriver->readings[0], side);
        uint64_t other = value_of(deriver->readings[0], !side);
        uint64_t wanted[] = {other, cut_to_width(other + 1, site->point.width),
                             cut_to_width(other - 1, site->point.width)};
        /* Most operands that do not follow the colours have nothing to do with the input. */
        if (is_constant(deriver, side) && !deriver->evidence->thorough && (varies || !site->open))
            continue;
        if (site->ordered)
            seek_number(deriver, side, wanted, COUNT_OF(wanted));
        else if (have != other)
            seek_number(deriver, side, wanted, 1);
        else if (site->open)
            seek_number(deriver, side, wanted + 1, 1);
    }
}

static void derive_test(struct deriver *deriver)
{
    const struct compare_site *site = deriver->site;
    uint64_t have = value_of(deriver->readings[0], 0), mask = value_of(deriver->readings[0], 1);
    uint64_t wanted[] = {have ? 0 : 1, cut_to_width(~have, site->point.width)};

    if (site->kind == SITE_BITS) {
        wanted[0] = have & mask ? have & ~mask : have | mask;
        deriver->matcher.model.optional = true;
    }
    /* Zero is everywhere, and so is a pointer that is checked. */
    if (!is_constant(deriver, 0) || (site->open && have && site->point.width < sizeof(have)))
        seek_number(deriver, 0, wanted, site->ordered ? 2 : 1);
}

static void derive_cases(struct deriver *deriver)
{
    const struct switch_site *cases = deriver->site->cases;
    uint64_t indices[MAX_CASES], values[MAX_CASES];
    struct map targets = {0};
    size_t count = 0;

    for (uint32_t i = 0; i < cases->count && count < MAX_CASES; i++) {
        if (map_get(&targets, cases->cases[i]) != MAP_NONE ||
            (!deriver->evidence->thorough &&
             frontier_has_edge(deriver->evidence->frontier, deriver->site->point.module,
                               cases->jump, cases->cases[i])))
            continue;
        map_put(&targets, cases->cases[i], i);
        indices[count] = i;
        values[count++] = cut_to_width(cases->first + i, cases->width);
    }
    map_free(&targets);
    deriver->matcher.model.optional = true;
    seek_number(deriver, 0, indices, count);
    if (!count || !cases->first || !is_constant(deriver, 0))
        return;
    /* The input holds the value, and the operand is the value less that of the first case. */
    uint64_t have = cut_to_width(value_of(deriver->readings[0], 0) + cases->first, cases->width);
    struct number_goal goal = {{have, have}, cases->width, values, count};
    match_fields(&deriver->matcher, &goal);
    match_numerals(&deriver->matcher, &goal);
}

static struct bytes bytes_of(const struct probe_reading *reading, int side, bool is_string)
{
    const char *data = (const char *)reading->data[side];

    return (struct bytes){(uint8_t *)data,
                          is_string ? strnlen(data, reading->size[side]) : reading->size[side]};
}

static bool is_text(struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if (!isprint(bytes.data[i]) && !isspace(bytes.data[i]))
            return false;
    return bytes.size >= MIN_WORD_SIZE;
}

static void seek_bytes(struct deriver *deriver, int side, bool is_string, size_t most)
{
    const struct probe_reading *const *readings = deriver->readings;
    struct dictionary *words = deriver->evidence->words;
    struct bytes_goal goal = {
        {bytes_of(readings[0], side, is_string), bytes_of(readings[1], side, is_string)},
        bytes_of(readings[0], !side, is_string),
        is_string};
    bool is_known = deriver->site->kind != SITE_CALL;

    goal.wanted.size = MIN(goal.wanted.size, most);
    if (!match_bytes(&deriver->matcher, &goal)) {
        if (is_known)
            match_scattered(&deriver->matcher, &goal);
    } else if (is_known && is_constant(deriver, !side) && is_text(goal.wanted) &&
               words->tokens.count < MAX_LEARNT_WORDS) {
        dictionary_add(words, goal.wanted.data, goal.wanted.size);
    }
}

/* One argument must look like a constant. How much of it counts is unknown. */
static void derive_call(struct deriver *deriver, int side)
{
    const struct probe_reading *const *readings = deriver->readings;
    struct bytes text = bytes_of(readings[0], !side, true);

    if (readings[0]->size[!side] != readings[1]->size[!side] ||
        memcmp(readings[0]->data[!side], readings[1]->data[!side], text.size) != 0)
        return;
    if (is_text(text)) {
        seek_bytes(deriver, side, true, PROBE_MAX_BYTES);
        return;
    }
    deriver->matcher.model.rank += RANK_UNPROVEN;
    deriver->matcher.model.optional = true;
    for (size_t size = 4; size <= (deriver->matcher.guesses ? PROBE_MAX_BYTES : GUESSED_SIZE);
         size *= 2)
        seek_bytes(deriver, side, false, size);
    deriver->matcher.model.rank -= RANK_UNPROVEN;
    deriver->matcher.model.optional = false;
}

/* The other operand must be a constant. This one may be too, if the path depends on each letter. */
static void seek_keyword(struct deriver *deriver, int side)
{
    const struct probe_reading *const *readings = deriver->readings;
    enum site_kind kind = deriver->site->kind;
    struct bytes_goal goal = {
        {bytes_of(readings[0], side, false), bytes_of(readings[1], side, false)},
        bytes_of(readings[0], !side, false),
        kind == SITE_STRINGS};

    if (deriver->site->open && !deriver->site->ordered &&
        memcmp(goal.wanted.data, readings[1]->data[!side], MIN(goal.wanted.size, KEYWORD_START)) ==
            0)
        match_keyword(&deriver->matcher, &goal);
}

static void derive(struct deriver *deriver)
{
    const struct compare_site *site = deriver->site;

    switch (site->kind) {
    case SITE_NUMBERS:
        derive_numbers(deriver);
        break;
    case SITE_BITS:
    case SITE_ZERO:
        derive_test(deriver);
        break;
    case SITE_BYTES:
    case SITE_STRINGS:
        for (int side = 0; side < 2; side++)
            seek_bytes(deriver, side, site->kind == SITE_STRINGS, PROBE_MAX_BYTES);
        break;
    case SITE_CALL:
        for (int side = 0; side < 2; side++)
            derive_call(deriver, side);
        break;
    default:
        break;
    }
    for (int side = 0; side < 2 && (site->kind == SITE_NUMBERS || site->kind >= SITE_BYTES); side++)
        seek_keyword(deriver, side);
    if (site->cases)
        derive_cases(deriver);
}

/* A loop often compares the same values again. */
static bool is_repeat(struct deriver *deriver)
{
    uint64_t key = deriver->readings[0]->point;

    for (int twin = 0; twin < 2; twin++)
        for (int side = 0; side < 2; side++)
            key = hash_mix(key) ^ hash_bytes(deriver->readings[twin]->data[side],
                                             deriver->readings[twin]->size[side]);
    bool seen = map_get(&deriver->seen, key) != MAP_NONE;
    map_put(&deriver->seen, key, 0);
    return seen;
}

static void take_reading(struct deriver *deriver, const struct probe_reading *reading, bool is_last)
{
    const struct evidence *evidence = deriver->evidence;
    const struct compare_site *site = deriver->site = &evidence->sites->items[reading->point];
    uint32_t twin = map_get(&deriver->twin_readings, probe_hit_key(reading));

    deriver->readings[0] = reading;
    deriver->readings[1] = twin == MAP_NONE ? reading : &evidence->logs[1]->readings.items[twin];
    if (!reading->size[0] || !reading->size[1] || (is_repeat(deriver) && !is_last))
        return;
    deriver->matcher.view = twin == MAP_NONE ? &deriver->alone : &deriver->paired;
    deriver->matcher.guesses = evidence->thorough && site->open;
    deriver->matcher.model = (struct patch){
        .site = reading->point,
        .group = site->group,
        /* Many sites, each with its first hit, come before many hits of one site. */
        .rank = (site->open ? 0 : RANK_CLOSED) + (is_last ? 0 : MIN(reading->nth, 8)),
        .optional = site->ordered,
        .is_last = is_last && !site->ordered,
    };
    derive(deriver);
}

void goals_derive(const struct evidence *evidence, struct patches *out)
{
    uint32_t last_source = evidence->near;
    struct deriver deriver = {
        evidence, .matcher = {.patches = out,
                              .last_source = &last_source,
                              .doubts = evidence->thorough || evidence->only_last,
                              .max_rivals = evidence->thorough ? MANY_RIVALS : FEW_RIVALS}};
    const struct probe_log *plain = evidence->logs[0], *coloured = evidence->logs[1];
    uint32_t *last_hits = mem_alloc(evidence->sites->count, sizeof(uint32_t));

    patches_clear(out);
    view_build(&deriver.paired, evidence->twins[0], evidence->twins[1], evidence->size);
    view_build(&deriver.alone, evidence->twins[0], evidence->twins[0], evidence->size);
    for (size_t i = 0; i < coloured->readings.count; i++)
        map_put(&deriver.twin_readings, probe_hit_key(&coloured->readings.items[i]), (uint32_t)i);
    for (size_t i = 0; i < plain->readings.count; i++)
        last_hits[plain->readings.items[i].point] = plain->readings.items[i].nth;
    for (size_t i = 0; i < plain->readings.count; i++) {
        const struct probe_reading *reading = &plain->readings.items[i];
        bool is_last = reading->nth == last_hits[reading->point];
        if (is_last || !evidence->only_last)
            take_reading(&deriver, reading, is_last);
    }
    patches_sort(out);
    free(last_hits);
    map_free(&deriver.seen);
    map_free(&deriver.twin_readings);
    view_free(&deriver.alone);
    view_free(&deriver.paired);
}

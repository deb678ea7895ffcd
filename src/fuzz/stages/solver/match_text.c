/* Numbers that the input spells out, or ought to. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "fuzz/stages/solver/match.h"

#define MAX_SPELLING 32
/* Mutation soon hits on a number that is this small. */
#define MAX_EASY_NUMBER 99
#define MAX_BLIND_OFFSET 256

static int64_t as_signed(uint64_t value, unsigned width)
{
    uint64_t sign = 1ULL << (8 * width - 1);

    return (int64_t)((cut_to_width(value, width) ^ sign) - sign);
}

/* Writes `value` over `place`: with a minus sign too, and padded for a field of a fixed width. */
static void propose_numeral(const struct matcher *matcher, const struct numeral *place,
                            uint64_t value, unsigned width, enum patch_rank class, unsigned rank)
{
    char text[MAX_SPELLING];
    bool is_padded = place->size > 1 && matcher->view->twins[0][place->at] == '0';
    int digits = is_padded ? place->size : 1, size = 0;

    value = cut_to_width(value, width);
    if (place->radix == 10 && as_signed(value, width) < 0) {
        size = snprintf(text, sizeof(text), "%" PRId64, as_signed(value, width));
        match_propose(matcher, PATCH_REPLACE, place->at, place->size,
                      (struct bytes){(uint8_t *)text, (size_t)size}, class, rank++);
    }
    size = snprintf(text, sizeof(text),
                    place->radix == 10   ? "%0*" PRIu64
                    : place->radix == 16 ? "%0*" PRIx64
                                         : "%0*" PRIo64,
                    digits, value);
    match_propose(matcher, PATCH_REPLACE, place->at, place->size,
                  (struct bytes){(uint8_t *)text, (size_t)size}, class, rank);
}

/* A check of a range subtracts its start. Only a change in both twins can show that. */
static bool explains(const struct numeral *numeral, const struct number_goal *goal, bool guesses,
                     uint64_t *added)
{
    bool proven = goal->have[0] != goal->have[1];

    *added = proven ? goal->have[0] - numeral->value[0] : 0;
    return cut_to_width(numeral->value[0] + *added, goal->width) == goal->have[0] &&
           cut_to_width(numeral->value[1] + *added, goal->width) == goal->have[1] &&
           !(goal->width == 1 && (*added || !proven)) &&
           (proven || numeral->radix == 10 || guesses);
}

bool match_numerals(const struct matcher *matcher, const struct number_goal *goal)
{
    bool proven = goal->have[0] != goal->have[1];
    unsigned found = 0;
    uint64_t added;

    for (size_t i = 0; i < matcher->view->numerals.count && found < matcher->max_rivals; i++) {
        const struct numeral *numeral = &matcher->view->numerals.items[i];
        if (!explains(numeral, goal, matcher->guesses, &added))
            continue;
        for (size_t n = 0; n < goal->n_wanted; n++)
            propose_numeral(matcher, numeral, goal->wanted[n] - added, goal->width,
                            proven ? RANK_PROVEN : RANK_UNPROVEN, found);
        found++;
    }
    return found > 0;
}

size_t match_list_numerals(const struct input_view *view, const struct number_goal *goal,
                           struct number_source *out, size_t count)
{
    uint64_t added;

    for (size_t i = 0; i < view->numerals.count && count < MAX_NUMBER_SOURCES; i++) {
        const struct numeral *numeral = &view->numerals.items[i];
        if (explains(numeral, goal, false, &added))
            out[count++] = (struct number_source){numeral->at, numeral->size, numeral->radix,
                                                  .value = numeral->value[0], -added};
    }
    return count;
}

static bool is_coloured(const struct input_view *view, size_t at)
{
    return view->twins[0][at] != view->twins[1][at];
}

/* Where a word starts, where a keyword ends, or where the input does. */
static bool may_start_number(const struct input_view *view, size_t at, size_t used)
{
    const uint8_t *text = view->twins[0];

    return at == 0 || at == used ||
           (!isalnum(text[at - 1]) && isprint(text[at]) && text[at] != ' ') ||
           (isspace(text[at - 1]) && !isspace(text[at])) ||
           (text[at - 1] != '\n' && text[at] == '\n') ||
           (is_coloured(view, at) && !is_coloured(view, at - 1));
}

/* atoi and its like give 0 for what is no number, so the operand is off by what it holds now. */
static void guess_numerals(const struct matcher *matcher, const struct number_goal *goal,
                           size_t used)
{
    const struct input_view *view = matcher->view;
    unsigned found = 0;

    for (size_t at = 0; at <= MIN(used, MAX_BLIND_OFFSET) && found < 2 * matcher->max_rivals;
         at++) {
        struct numeral place = {(uint32_t)at, .radix = 10};
        if (!may_start_number(view, at, used))
            continue;
        while (at + place.size < used && place.size < MAX_SPELLING / 2 &&
               isalnum(view->twins[0][at + place.size]))
            place.size++;
        for (size_t n = 0; n < goal->n_wanted; n++) {
            uint64_t value = cut_to_width(goal->wanted[n] - goal->have[0], goal->width);
            if (value > MAX_EASY_NUMBER)
                propose_numeral(matcher, &place, value, goal->width, RANK_GUESS, found);
        }
        found++;
    }
}

static void propose_size(const struct matcher *matcher, uint64_t size, enum patch_rank class)
{
    if (size > 0 && size <= MAX_INPUT_SIZE)
        match_propose(matcher, PATCH_RESIZE, size, 0, (struct bytes){0}, class, 0);
}

void match_blindly(const struct matcher *matcher, const struct number_goal *goal, size_t used)
{
    size_t size = matcher->view->size;

    for (size_t n = 0; n < goal->n_wanted; n++) {
        int64_t more = as_signed(goal->wanted[n] - goal->have[0], goal->width);
        if (goal->have[0] == size || goal->have[0] == used) {
            propose_size(matcher, goal->wanted[n], RANK_UNPROVEN);
        } else if (matcher->guesses && goal->have[0] < size && more > 0) {
            /* What is left after a header, or as much as a buffer took. */
            propose_size(matcher, size + (uint64_t)more, RANK_GUESS);
            propose_size(matcher, goal->wanted[n], RANK_GUESS);
        }
    }
    if (matcher->guesses && goal->width > 1 && as_signed(goal->have[0], goal->width) <= 0)
        guess_numerals(matcher, goal, used);
}

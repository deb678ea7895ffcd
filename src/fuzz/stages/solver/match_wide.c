/* Keywords that the program widens, narrows or folds to one case before it compares them. */
#include <ctype.h>
#include <string.h>

#include "fuzz/stages/solver/match.h"

#define MIN_LETTERS 2

/* How characters are stored: as bytes, in UTF-16 of either order, or as wchar_t. */
struct text_form {
    size_t unit, low; /* the size of one, and the place of its low byte */
};

static const struct text_form forms[] = {{4, 0}, {2, 0}, {2, 1}, {1, 0}};

/* The characters up to the first NUL, or the first that needs more than a byte. */
static struct bytes narrow(struct bytes wide, struct text_form form, uint8_t *out)
{
    size_t count = 0;

    for (size_t at = 0; at + form.unit <= wide.size; at += form.unit) {
        uint8_t unit[4] = {0}, low = wide.data[at + form.low];
        unit[form.low] = low;
        if (!low || memcmp(wide.data + at, unit, form.unit) != 0)
            break;
        out[count++] = low;
    }
    return (struct bytes){out, count};
}

/* Of what fits a reading. */
static struct bytes widen(struct bytes text, struct text_form form, uint8_t *out)
{
    size_t count = MIN(text.size, PROBE_MAX_BYTES / form.unit);

    memset(out, 0, count * form.unit);
    for (size_t i = 0; i < count; i++)
        out[i * form.unit + form.low] = text.data[i];
    return (struct bytes){out, count * form.unit};
}

static bool is_keyword(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < 0x80 && !isprint(text.data[i]) && !isspace(text.data[i]))
            return false;
    return text.size >= MIN_LETTERS;
}

/* The input may hold the text in any form, whichever the program compares. */
static bool match_any_form(const struct matcher *matcher, const struct bytes_goal *text)
{
    uint8_t rooms[3][PROBE_MAX_BYTES];

    if (match_bytes(matcher, text))
        return true;
    /* The search goes by the first byte, and one order shifted by a byte is the other. */
    for (const struct text_form *form = forms; form->unit > 1 && !form->low; form++) {
        struct bytes_goal wide = {
            {widen(text->have[0], *form, rooms[0]), widen(text->have[1], *form, rooms[1])},
            widen(text->wanted, *form, rooms[2]),
            text->is_string};
        if (text->have[0].size >= MIN_LETTERS && match_bytes(matcher, &wide))
            return true;
    }
    return false;
}

bool match_keyword(const struct matcher *matcher, const struct bytes_goal *goal)
{
    uint8_t rooms[3][PROBE_MAX_BYTES];

    for (const struct text_form *form = forms; form < forms + COUNT_OF(forms); form++) {
        struct bytes_goal text = {
            {narrow(goal->have[0], *form, rooms[0]), narrow(goal->have[1], *form, rooms[1])},
            .wanted = narrow(goal->wanted, *form, rooms[2])};
        text.is_string = goal->is_string || text.wanted.size * form->unit < goal->wanted.size;
        if (is_keyword(text.wanted))
            return match_any_form(matcher, &text);
    }
    return false;
}

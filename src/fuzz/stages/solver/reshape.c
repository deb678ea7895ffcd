#include "fuzz/stages/solver/reshape.h"

#include <ctype.h>
#include <string.h>

#define MAX_STRETCHED_WORDS 8
/* So many fit an int. */
#define MAX_DIGITS 8

static const char more_letters[] = "abcdefghijklmnopqrstuvwx";
static const char more_numbers[] = "1234 5678 2345 6789\n";

static bool append(struct bytes *out, const void *data, size_t size, size_t max_size)
{
    if (size > max_size - out->size)
        return false;
    memcpy(out->data + out->size, data, size);
    out->size += size;
    return true;
}

static bool ends_word(struct bytes input, size_t at)
{
    return isalnum(input.data[at]) && (at + 1 == input.size || !isalnum(input.data[at + 1]));
}

/* The forms: the first few words, the last word, the first word. */
static bool stretch_words(unsigned form, struct bytes input, struct bytes *out, size_t max_size)
{
    size_t last = input.size, stretched = 0;

    while (last > 0 && !ends_word(input, last - 1))
        last--;
    for (size_t at = 0; at < input.size; at++) {
        bool wanted = form == 1 ? at + 1 == last : stretched < (form ? 1 : MAX_STRETCHED_WORDS);
        if (!append(out, &input.data[at], 1, max_size))
            return false;
        if (wanted && ends_word(input, at))
            stretched += append(out, more_letters, strlen(more_letters), max_size);
    }
    return stretched > 0;
}

/* The forms: digits for all letters, for those after the first word, or for none. More follow. */
static bool spell_numbers(unsigned form, struct bytes input, struct bytes *out, size_t max_size)
{
    bool changes = form == 0;

    for (size_t at = 0, digits = 0; at < input.size; at++) {
        uint8_t byte = input.data[at];
        if (changes && isalpha(byte))
            byte = (uint8_t)('1' + at % 9);
        digits = isdigit(byte) ? digits + 1 : 0;
        if ((digits <= MAX_DIGITS || byte == input.data[at]) && !append(out, &byte, 1, max_size))
            return false;
        changes |= form == 1 && ends_word(input, at);
    }
    if (out->size && isdigit(out->data[out->size - 1]) && !append(out, " ", 1, max_size))
        return false;
    return append(out, more_numbers, strlen(more_numbers), max_size);
}

bool reshape(enum reshaping kind, unsigned form, struct bytes input, struct bytes *out,
             size_t max_size)
{
    out->size = 0;
    switch (kind) {
    case RESHAPE_NOTHING:
        break;
    case RESHAPE_LONG_WORDS:
        return stretch_words(form, input, out, max_size);
    case RESHAPE_NUMBERS:
        return spell_numbers(form, input, out, max_size);
    }
    return false;
}

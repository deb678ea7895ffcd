#include "fuzz/stages/solver/colour.h"

#include <ctype.h>
#include <string.h>

#include "base/array.h"
#include "fuzz/mutate/mutate.h"

/* Dealt from a shuffled deck, neighbours differ, so that even one byte tells where it came from. */
struct deck {
    uint8_t cards[UINT8_MAX];
    unsigned count, next;
};

enum suit {
    SUIT_DIGIT,
    SUIT_LOWER,
    SUIT_UPPER,
    SUIT_OTHER,
    SUIT_ANY,
    SUIT_COUNT
};

struct range {
    size_t start, end;
};

static enum suit suit_of(uint8_t byte)
{
    return isdigit(byte)   ? SUIT_DIGIT
           : islower(byte) ? SUIT_LOWER
           : isupper(byte) ? SUIT_UPPER
                           : SUIT_OTHER;
}

/* No card ends a string, a word or a line, and none makes a numeral longer or octal. */
static void fill_decks(struct deck decks[SUIT_COUNT])
{
    for (int byte = 1; byte <= UINT8_MAX; byte++) {
        struct deck *own = &decks[suit_of((uint8_t)byte)], *any = &decks[SUIT_ANY];
        if (isspace(byte) || byte == '0')
            continue;
        own->cards[own->count++] = (uint8_t)byte;
        if (!isdigit(byte))
            any->cards[any->count++] = (uint8_t)byte;
    }
}

static uint8_t deal(struct deck *deck, uint8_t other_than, struct rng *rng)
{
    for (;;) {
        unsigned place = deck->next++ % deck->count;
        unsigned pick = place + (unsigned)rng_below(rng, deck->count - place);
        uint8_t card = deck->cards[pick];
        deck->cards[pick] = deck->cards[place];
        deck->cards[place] = card;
        if (card != other_than)
            return card;
    }
}

static void choose_colours(const struct colouring *colouring, uint8_t *colours)
{
    bool is_text = mutate_looks_like_text((struct bytes){colouring->plain.data, colouring->used});
    struct deck decks[SUIT_COUNT] = {0};

    fill_decks(decks);
    for (size_t at = 0; at < colouring->plain.size; at++) {
        uint8_t byte = colouring->plain.data[at];
        enum suit suit = suit_of(byte);
        if (at > colouring->used || (!colouring->keeps_words && suit != SUIT_DIGIT))
            suit = SUIT_ANY;
        bool kept = suit == SUIT_OTHER && is_text && (isprint(byte) || isspace(byte));
        colours[at] = kept ? byte : deal(&decks[suit], byte, colouring->rng);
    }
}

size_t colour_input(const struct colouring *colouring, uint8_t *twin)
{
    struct bytes plain = colouring->plain;
    uint8_t *colours = mem_alloc(plain.size, 1);
    ARRAY(struct range) ranges = {0}; /* a queue, so halves wait for all larger ranges */
    unsigned runs = 0;
    size_t changed = 0;

    choose_colours(colouring, colours);
    memcpy(twin, plain.data, plain.size);
    array_push(&ranges, (struct range){0, colouring->used});
    array_push(&ranges, (struct range){colouring->used, plain.size});
    for (size_t i = 0; i < ranges.count && runs < colouring->max_runs; i++) {
        struct range range = ranges.items[i];
        size_t size = range.end - range.start, middle = range.start + size / 2;
        if (memcmp(twin + range.start, colours + range.start, size) == 0)
            continue;
        memcpy(twin + range.start, colours + range.start, size);
        runs++;
        int kept = colouring->keeps_path(colouring->context, (struct bytes){twin, plain.size});
        if (kept > 0)
            continue;
        memcpy(twin + range.start, plain.data + range.start, size);
        if (kept < 0)
            break;
        if (size > 1) {
            array_push(&ranges, (struct range){range.start, middle});
            array_push(&ranges, (struct range){middle, range.end});
        }
    }
    for (size_t at = 0; at < plain.size; at++)
        changed += twin[at] != plain.data[at];
    array_free(&ranges);
    free(colours);
    return changed;
}

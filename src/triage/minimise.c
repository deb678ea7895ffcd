#include "triage/minimise.h"

#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

/* In an input this short, pieces of every length are cut from every place: records have any size.
 */
#define THOROUGH_SIZE 256
#define THOROUGH_PIECE 16
/* A pass has no more pieces than this, so that a large input that resists still comes to an end. */
#define MOST_PIECES 4096

struct search {
    const struct minimiser *minimiser;
    struct bytes *best;
    uint8_t *scratch, *mended;
    struct input_layout layout, scratch_layout; /* of the best, and of the candidate */
    struct map refused;                         /* hashes of candidates */
    struct error *err;
    bool failed, changed;
};

static bool is_over(const struct search *search)
{
    return search->failed || (search->minimiser->stop && *search->minimiser->stop);
}

/* Makes the candidate the best, if it passes. */
static bool test(struct search *search, struct bytes candidate)
{
    const struct minimiser *minimiser = search->minimiser;
    uint64_t hash = hash_bytes(candidate.data, candidate.size);
    bool holds = false;

    if (is_over(search) || map_get(&search->refused, hash) != MAP_NONE)
        return false;
    search->failed = minimiser->test(minimiser->context, candidate, &holds, search->err) != 0;
    if (search->failed || !holds) {
        map_put(&search->refused, hash, 0);
        return false;
    }
    memcpy(search->best->data, candidate.data, candidate.size);
    search->best->size = candidate.size;
    layout_copy(&search->layout, &search->scratch_layout);
    layout_keep_right(&search->layout, candidate);
    return search->changed = true;
}

static bool is_best(const struct search *search, struct bytes candidate)
{
    return candidate.size == search->best->size &&
           memcmp(candidate.data, search->best->data, candidate.size) == 0;
}

/* Tries the first `size` bytes of the scratch mended, and then as they are. */
static bool offer(struct search *search, size_t size)
{
    struct bytes plain = {search->scratch, size}, mended = {search->mended, size};

    if (is_over(search) || is_best(search, plain))
        return false;
    if (search->scratch_layout.fields.count) {
        memcpy(mended.data, plain.data, size);
        search->minimiser->mend(search->minimiser->context, mended, &search->scratch_layout);
        if (!is_best(search, mended) && test(search, mended))
            return true;
    }
    return test(search, plain);
}

static bool cut(struct search *search, size_t at, size_t length)
{
    const struct bytes *best = search->best;

    memcpy(search->scratch, best->data, at);
    memcpy(search->scratch + at, best->data + at + length, best->size - at - length);
    layout_copy(&search->scratch_layout, &search->layout);
    layout_edit(&search->scratch_layout, at, length, 0);
    return offer(search, best->size - length);
}

static void cut_records(struct search *search)
{
    for (size_t i = 0; i < search->layout.fields.count;) {
        const struct layout_field *field = &search->layout.fields.items[i];
        struct layout_record record = layout_record_of(&search->layout, field);
        i += field->role != LAYOUT_LENGTH || !cut(search, record.at, record.size);
    }
}

static void cut_pieces(struct search *search, size_t piece, size_t step)
{
    const struct bytes *best = search->best;

    for (size_t at = 0; at < best->size && !is_over(search);)
        if (!cut(search, at, MIN(piece, best->size - at)))
            at += step;
}

static void blank_pieces(struct search *search, size_t piece)
{
    const struct bytes *best = search->best;

    for (size_t at = 0; at < best->size && !is_over(search); at += piece) {
        memcpy(search->scratch, best->data, best->size);
        memset(search->scratch + at, PLAIN_BYTE, MIN(piece, best->size - at));
        layout_copy(&search->scratch_layout, &search->layout);
        offer(search, best->size);
    }
}

static size_t largest_piece(size_t size)
{
    size_t piece = 1;

    while (piece * 2 <= size)
        piece *= 2;
    return piece;
}

int minimise(const struct minimiser *minimiser, struct bytes *input, struct error *err)
{
    struct search search = {minimiser, input, mem_alloc(input->size + 1, 1),
                            mem_alloc(input->size + 1, 1), .err = err};

    layout_copy(&search.layout, &minimiser->layout);
    do {
        search.changed = false;
        cut_records(&search);
        for (size_t piece = largest_piece(input->size); piece > input->size / MOST_PIECES;
             piece /= 2)
            cut_pieces(&search, piece, piece);
        for (size_t piece = THOROUGH_PIECE; piece > 1 && input->size <= THOROUGH_SIZE; piece--)
            cut_pieces(&search, piece, 1);
        for (size_t piece = largest_piece(input->size); piece > input->size / MOST_PIECES;
             piece /= 2)
            blank_pieces(&search, piece);
    } while (search.changed && !is_over(&search));
    map_free(&search.refused);
    layout_free(&search.layout);
    layout_free(&search.scratch_layout);
    free(search.mended);
    free(search.scratch);
    return search.failed ? -1 : 0;
}

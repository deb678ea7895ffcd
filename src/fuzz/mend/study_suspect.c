/* Whether some bytes are a checksum, of which algorithm, and over which span. */
#include <string.h>

#include "fuzz/mend/forks.h"
#include "fuzz/mend/study.h"
#include "layout/checksum.h"

#define MAX_FORKS 128
#define MAX_COVERED 4
#define MAX_RANGES 4
/* Up to this size, 32 bits that match some range are no chance. */
#define SELF_EVIDENT_SIZE 4096
/* A narrow checksum's span is looked for this far from a byte that it is known to have. */
#define NARROW_REACH 16384
#define LEAST_PROOFS 3
#define FLIP 0x0b
/* Two wrong checksums take one path, but for an error message that prints them. */
#define MAX_DIFFERENT_EDGES 40

struct inquiry {
    struct study *study;
    const struct compare_site *site;
    struct layout_field field;
    struct fork fork;
    size_t n_different;            /* the edges on which two wrong values differ */
    uint32_t covered[MAX_COVERED]; /* bytes that the same branch objects to changes in */
    size_t n_covered;
};

/* Runs the input with one byte changed. Unless NULL, `theory` is mended along with the known. */
static const struct hits *run_flipped(struct inquiry *inquiry, size_t at, uint8_t bits,
                                      const struct layout_field *theory)
{
    struct study *study = inquiry->study;

    study_reset(study);
    study->copy.data[at] ^= bits;
    if (theory)
        layout_add(&study->copy_layout, *theory);
    return study_run(study);
}

static bool is_rejected(const struct inquiry *inquiry, const struct hits *hits)
{
    return hits && hits_on(hits, inquiry->fork.rejects);
}

static bool has_passed(const struct inquiry *inquiry, const struct hits *hits)
{
    return hits && !is_rejected(inquiry, hits) && hits_on(hits, inquiry->fork.passes);
}

/* Digits stay digits. In a binary field, the second way changes the other end. */
static void spoil(const struct layout_field *field, uint8_t *data, bool second_way)
{
    uint64_t value;

    if (field->encoding <= LAYOUT_BIG_ENDIAN)
        data[field->at + (second_way ? field->width - 1 : 0)] ^= second_way ? 0x54 : 1;
    else if (layout_load(field, data, &value))
        layout_store(field, data, value ^ (second_way ? 6 : 1));
}

static const struct hits *run_spoilt(struct inquiry *inquiry, bool second_way)
{
    study_reset(inquiry->study);
    spoil(&inquiry->field, inquiry->study->copy.data, second_way);
    return study_run(inquiry->study);
}

/*
 * Whether the check saw the value that the theory has just written. A branch that serves many
 * records is passed for the earlier ones, even if that value stops the run on its way there.
 */
static bool was_tested(struct inquiry *inquiry, const struct layout_field *theory)
{
    struct study *study = inquiry->study;

    layout_copy(&study->copy_layout, study->layout);
    spoil(theory, study->copy.data, false);
    return is_rejected(inquiry, study_run(study));
}

static size_t count_different(const struct hits *a, const struct hits *b)
{
    size_t count = 0;

    for (size_t i = 0; i < a->n_touched; i++)
        count += hits_on(a, a->touched[i]) != hits_on(b, a->touched[i]);
    for (size_t i = 0; i < b->n_touched; i++)
        count += !hits_on(a, b->touched[i]);
    return count;
}

/* One byte matches so much by chance that the comparison's own branch has to object. */
static bool is_plausible(const struct inquiry *inquiry)
{
    return !inquiry->site || inquiry->field.width > 1 ||
           forks_follows_site(inquiry->study->mender->table, inquiry->site, inquiry->fork.rejects);
}

/* Leaves out the forks that a changed input takes although it has been mended. */
static size_t drop_idle(struct inquiry *inquiry, struct fork *forks, size_t count)
{
    const struct layout_field *field = &inquiry->field;
    const struct hits *hits = run_flipped(inquiry, field->end - 1, FLIP, field);
    size_t kept = 0;

    for (size_t i = 0; hits && i < count; i++)
        if (!hits_on(hits, forks[i].rejects))
            forks[kept++] = forks[i];
    return kept ? kept : count;
}

/* Without a comparison to start from. A function's check may rejoin the path at its return. */
static struct fork guess_check(struct inquiry *inquiry, const struct hits *spoilt,
                               struct fork *forks, size_t count)
{
    struct study *study = inquiry->study;
    struct edge_table *table = study->mender->table;

    if (inquiry->field.role == LAYOUT_CHECKSUM)
        return forks_earliest(table, spoilt, forks, drop_idle(inquiry, forks, count));
    for (size_t i = 0; i < count; i++)
        if (!forks_rejoins(table, &study->path, spoilt, forks[i]))
            return forks[i];
    return forks[0];
}

/* Any wrong value in a checksum goes the same way. */
static bool find_rejection(struct inquiry *inquiry)
{
    struct edge_table *table = inquiry->study->mender->table;
    struct fork forks[MAX_FORKS];
    const struct hits *hits = run_spoilt(inquiry, false);
    size_t count = hits ? forks_find(table, &inquiry->study->path, hits, forks, MAX_FORKS) : 0;
    size_t kept = 0;
    struct hits first = {0};

    if (!count)
        return false;
    hits_copy(&first, hits);
    hits = run_spoilt(inquiry, true);
    inquiry->n_different = hits ? count_different(&first, hits) : 0;
    for (size_t i = 0; i < count; i++) {
        inquiry->fork = forks[i];
        if (is_rejected(inquiry, hits) && is_plausible(inquiry))
            forks[kept++] = forks[i];
    }
    if (kept)
        inquiry->fork = inquiry->site ? forks_nearest(table, hits, inquiry->site, forks, kept)
                                      : guess_check(inquiry, &first, forks, kept);
    hits_free(&first);
    return kept;
}

static bool is_free(const struct inquiry *inquiry, size_t at)
{
    const struct layout_field *field = &inquiry->field;

    return at < inquiry->study->input.size && (at < field->at || at >= field->at + field->width) &&
           !layout_field_at(inquiry->study->layout, at, 1);
}

static void try_covered(struct inquiry *inquiry, size_t at)
{
    for (size_t i = 0; i < inquiry->n_covered; i++)
        if (inquiry->covered[i] == at)
            return;
    if (inquiry->n_covered < MAX_COVERED && is_free(inquiry, at) &&
        is_rejected(inquiry, run_flipped(inquiry, at, FLIP, NULL)))
        inquiry->covered[inquiry->n_covered++] = (uint32_t)at;
}

static void find_covered(struct inquiry *inquiry)
{
    static const uint8_t gaps[] = {0, 2, 5, 9, 17, 40, 100};
    const struct layout_field *field = &inquiry->field;
    size_t size = inquiry->study->input.size;

    for (size_t i = 0; i < COUNT_OF(gaps); i++) {
        try_covered(inquiry, (size_t)field->at - 1 - gaps[i]);
        try_covered(inquiry, (size_t)field->at + field->width + gaps[i]);
    }
    for (size_t quarter = 4; quarter > 0; quarter--)
        try_covered(inquiry, size * quarter / 4 - 1);
}

/*
 * Mending by the theory must get changes past the check. One at either end of the span may keep the
 * program from coming that far, which proves nothing either way.
 */
static bool holds(struct inquiry *inquiry, const struct layout_field *theory, uint32_t covered)
{
    static const uint8_t flips[] = {FLIP, 0xa6, 0x35, 0x71, 0xd2, 0x1c, 0x03};
    uint32_t size = theory->end - theory->start;
    const uint32_t places[] = {covered,
                               covered,
                               theory->start,
                               theory->end - 1,
                               theory->start + size / 3,
                               theory->start + 2 * size / 3,
                               covered};
    unsigned proofs = 0;

    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!is_free(inquiry, places[i]))
            continue;
        const struct hits *hits = run_flipped(inquiry, places[i], flips[i], theory);
        if (is_rejected(inquiry, hits) || (i == 0 && !has_passed(inquiry, hits)))
            return false;
        proofs += has_passed(inquiry, hits) && was_tested(inquiry, theory) &&
                  is_rejected(inquiry, run_flipped(inquiry, places[i], flips[i], NULL));
    }
    return proofs >= LEAST_PROOFS;
}

/* Moves one end of the span out over zeroes, towards `limit`, as far as the program counts them. */
static void stretch(struct inquiry *inquiry, struct layout_field *theory, uint32_t *edge,
                    uint32_t limit)
{
    bool is_end = edge == &theory->end;
    int64_t step = is_end ? 1 : -(int64_t)checksums[theory->algorithm].word;
    int64_t from = *edge, good = 0, bad = (limit - from) / step + 1;

    while (good + 1 < bad) {
        int64_t middle = (good + bad) / 2;
        *edge = (uint32_t)(from + middle * step);
        size_t at = *edge - is_end;
        bool counts =
            is_free(inquiry, at) && has_passed(inquiry, run_flipped(inquiry, at, FLIP, theory));
        *(counts ? &good : &bad) = middle;
    }
    *edge = (uint32_t)(from + good * step);
}

/* The ranges that give the theory's value, with its field blanked. */
static size_t find_ranges(struct study *study, const struct layout_field *theory, uint32_t covered,
                          struct checksum_range ranges[MAX_RANGES])
{
    const struct checksum *algorithm = &checksums[theory->algorithm];
    struct checksum_query query = {.covered = covered};
    uint32_t from = 0, to = (uint32_t)study->input.size;

    if (!layout_load(theory, study->input.data, &query.value))
        return 0;
    study_reset(study);
    size_t blanked = layout_blank(theory, study->copy);
    if (covered != CHECKSUM_ANYWHERE) {
        from = MIN(covered, theory->at) - MIN(MIN(covered, theory->at), NARROW_REACH);
        to = MIN(to, MAX(covered, theory->at) + NARROW_REACH);
        query.covered -= from;
    }
    query.input = (struct bytes){study->copy.data + from, to - from};
    query.field = theory->at - from;
    query.field_end = query.field + (uint32_t)blanked;
    size_t count = checksum_find(algorithm, &query, ranges, MAX_RANGES);
    for (struct checksum_range *range = ranges; range < ranges + count; range++) {
        *range = (struct checksum_range){range->first + from, range->start + from,
                                         range->end + from, range->last + from};
        /* The blank itself is no reason to reach across the field. */
        if (range->end <= theory->at && range->last <= theory->at + blanked)
            range->last = MIN(range->last, theory->at);
        if (range->start >= theory->at + blanked && range->first >= theory->at)
            range->first = MAX(range->first, theory->at + (uint32_t)blanked);
    }
    return count;
}

/* Files are full of 0x00 and 0xff, and short runs of those have checksums made of the same. */
static bool is_self_evident(const struct study *study, const struct layout_field *theory)
{
    size_t n_common = 0;

    for (size_t at = theory->at; at < theory->at + theory->width; at++)
        n_common += study->input.data[at] == 0 || study->input.data[at] == UINT8_MAX;
    return study->input.size <= SELF_EVIDENT_SIZE && n_common < 2;
}

/* Programs ask whether two values are equal for many reasons, as whether a colour is grey. */
static bool is_copy(const struct layout_field *theory)
{
    const struct checksum *algorithm = &checksums[theory->algorithm];
    uint32_t n_summed = theory->end - theory->start;

    for (uint32_t at = theory->at; at < theory->at + theory->width; at++)
        n_summed -= theory->start <= at && at < theory->end;
    return algorithm->family >= CHECKSUM_SUM && !algorithm->final_xor &&
           n_summed <= algorithm->word;
}

static bool try_theory(struct inquiry *inquiry, struct layout_field theory, uint32_t covered)
{
    struct study *study = inquiry->study;
    struct checksum_range ranges[MAX_RANGES];
    size_t count = study_goes_on(study) ? find_ranges(study, &theory, covered, ranges) : 0;

    for (const struct checksum_range *range = ranges; range < ranges + count; range++) {
        theory.start = range->start;
        theory.end = range->end;
        if (covered != CHECKSUM_ANYWHERE) {
            if (!holds(inquiry, &theory, covered))
                continue;
            stretch(inquiry, &theory, &theory.start, range->first);
            stretch(inquiry, &theory, &theory.end, range->last);
        } else if (!is_self_evident(study, &theory) &&
                   !has_passed(inquiry, run_flipped(inquiry, theory.end - 1, FLIP, &theory))) {
            continue;
        }
        if (is_copy(&theory))
            continue;
        inquiry->field = theory;
        return true;
    }
    return false;
}

static bool is_strong(const struct checksum *algorithm)
{
    return algorithm->width >= 4 && algorithm->family <= CHECKSUM_FLETCHER;
}

/* The program may have compared the value with its bytes in either order. */
static bool try_algorithm(struct inquiry *inquiry, size_t index, uint32_t covered)
{
    struct layout_field theory = inquiry->field, other;

    theory.role = LAYOUT_CHECKSUM;
    theory.algorithm = (uint8_t)index;
    other = theory;
    if (is_strong(&checksums[index]) != (covered == CHECKSUM_ANYWHERE))
        return false;
    if (theory.encoding > LAYOUT_BIG_ENDIAN)
        other.blank = LAYOUT_SPACES;
    else if (theory.width == checksums[index].width)
        other.encoding =
            theory.encoding == LAYOUT_BIG_ENDIAN ? LAYOUT_LITTLE_ENDIAN : LAYOUT_BIG_ENDIAN;
    else
        return false;
    return try_theory(inquiry, theory, covered) ||
           (theory.width > 1 && try_theory(inquiry, other, covered));
}

static bool try_algorithms(struct inquiry *inquiry, uint32_t covered)
{
    uint32_t usual = map_get(&inquiry->study->mender->site_algorithms, inquiry->fork.rejects);

    if (usual != MAP_NONE && try_algorithm(inquiry, usual, covered))
        return true;
    for (size_t i = 0; i < checksum_count; i++)
        if (i != usual && try_algorithm(inquiry, i, covered))
            return true;
    return false;
}

/* Whether the value that the program computes for a changed input gets it past the check. */
static bool reading_passes(struct inquiry *inquiry, uint32_t covered)
{
    const struct layout_field *field = &inquiry->field;
    struct study *study = inquiry->study;
    struct compare_site site = *inquiry->site;
    struct mender *mender = study->mender;
    bool taken = false;

    run_flipped(inquiry, covered, FLIP, NULL);
    if (!mender->probe(mender->context, &(site_list){&site, 1, 1},
                       (struct site_limits){LAYOUT_MAX_FIELDS, .readings = LAYOUT_MAX_FIELDS},
                       study->copy, &mender->log))
        return false;
    for (size_t i = 0; i < mender->log.readings.count && !taken; i++)
        taken = mender_take_computed(field, &mender->log.readings.items[i], study->copy.data);
    /* A value that stands elsewhere in the input is a copy, such as a name in a closing tag. */
    const uint8_t *value = study->copy.data + field->at, *rest = value + field->width;
    return taken && !memmem(study->copy.data, field->at, value, field->width) &&
           !memmem(rest, study->copy.size - field->at - field->width, value, field->width) &&
           has_passed(inquiry, study_run(study));
}

static bool try_opaque(struct inquiry *inquiry)
{
    struct layout_field *field = &inquiry->field;

    field->role = LAYOUT_OPAQUE;
    field->start = field->end = field->at;
    return inquiry->site && field->width > 1 && inquiry->n_covered >= LEAST_PROOFS &&
           reading_passes(inquiry, inquiry->covered[0]) &&
           reading_passes(inquiry, inquiry->covered[inquiry->n_covered - 1]);
}

static bool try_known(struct inquiry *inquiry)
{
    if (try_algorithms(inquiry, CHECKSUM_ANYWHERE))
        return true;
    if (inquiry->n_different > MAX_DIFFERENT_EDGES)
        return false;
    find_covered(inquiry);
    /* One side of the field may belong to the next record, which the same branch checks. */
    for (size_t i = 0; i < MIN(inquiry->n_covered, 2); i++)
        if (try_algorithms(inquiry, inquiry->covered[i]))
            return true;
    return false;
}

/* A program may compare a checksum a byte at a time, starting at either end. */
static bool try_wider(struct inquiry *inquiry)
{
    const struct study *study = inquiry->study;

    for (uint8_t width = 4; width > 1; width /= 2) {
        for (uint32_t back = 0; back < width && back <= inquiry->field.at; back += width - 1U) {
            struct inquiry wider = *inquiry;
            wider.field.at -= back;
            wider.field.width = width;
            if (wider.field.at + width <= study->input.size &&
                !layout_field_at(study->layout, wider.field.at, width) &&
                (width > 2 ? try_algorithms(&wider, CHECKSUM_ANYWHERE) : try_known(&wider))) {
                *inquiry = wider;
                return true;
            }
        }
    }
    return false;
}

static bool identify(struct inquiry *inquiry)
{
    return (inquiry->field.width == 1 && try_wider(inquiry)) || try_known(inquiry) ||
           try_opaque(inquiry);
}

static uint32_t note_check(const struct inquiry *inquiry)
{
    const struct layout_field *field = &inquiry->field;
    struct mender *mender = inquiry->study->mender;
    struct mender_check *check = mender_add_check(mender, inquiry->fork.rejects);
    char *algorithm = check->stored.algorithm;

    if (field->role == LAYOUT_CHECKSUM) {
        snprintf(algorithm, CHECK_TEXT_SIZE, "%s", checksums[field->algorithm].name);
        map_put(&mender->site_algorithms, inquiry->fork.rejects, field->algorithm);
    } else if (!algorithm[0]) {
        snprintf(algorithm, CHECK_TEXT_SIZE, CHECK_OPAQUE);
    }
    if (inquiry->site && (!check->has_site || field->role == LAYOUT_OPAQUE)) {
        check->site = *inquiry->site;
        check->has_site = true;
    }
    return check->stored.key;
}

/* A field that was found before the checksum around it has been given that one's check. */
static bool shares_check(const struct input_layout *layout, const struct layout_field *field)
{
    for (const struct layout_field *later = field + 1;
         later < layout->fields.items + layout->fields.count; later++)
        if (!layout_is_size(later) && later->check == field->check &&
            (later->role != field->role || later->algorithm != field->algorithm))
            return true;
    return false;
}

/* The field is known, but perhaps not the branch that goes with it, as after a resume. */
static bool meet_again(struct inquiry *inquiry, const struct layout_field *known)
{
    struct study *study = inquiry->study;
    struct input_layout *whole = study->layout, others = {0};
    const struct mender_check *check = mender_find_check(study->mender, known->check);

    if (layout_is_size(known) || known->at != inquiry->field.at)
        return false;
    if (check && check->rejects != EDGE_NONE && !shares_check(whole, known))
        return true;
    inquiry->field = *known;
    for (size_t i = 0; i < whole->fields.count; i++)
        if (&whole->fields.items[i] != known)
            array_push(&others.fields, whole->fields.items[i]);
    study->layout = &others;
    bool found = find_rejection(inquiry);
    study->layout = whole;
    layout_free(&others);
    if (found)
        whole->fields.items[known - whole->fields.items].check = note_check(inquiry);
    return found;
}

bool study_suspect(struct study *study, const struct study_suspect *suspect)
{
    struct inquiry inquiry = {study, suspect->site, .field = suspect->field};
    const struct layout_field *known =
        layout_field_at(study->layout, suspect->field.at, suspect->field.width);

    if (known)
        return meet_again(&inquiry, known);
    if (!find_rejection(&inquiry) || !identify(&inquiry))
        return false;
    /* Only with the algorithm can a guess tell its check from the other forks. */
    struct inquiry again = inquiry;
    if (!inquiry.site && find_rejection(&again))
        inquiry.fork = again.fork;
    inquiry.field.check = note_check(&inquiry);
    layout_add(study->layout, inquiry.field);
    return true;
}

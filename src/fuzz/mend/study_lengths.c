/*
 * Finds lengths and offsets as FrameShift does (Green et al., 2025): raising one loses coverage,
 * and inserting as many bytes where its span ends brings that back.
 */
#include <ctype.h>
#include <string.h>

#include "fuzz/mend/study.h"

#define MAX_CANDIDATES 1024
#define MAX_DIGITS 12
/* In one this short, a printable byte may be a length. */
#define SHORT_TEXT 128
#define MAX_SPANS 10
#define MAX_ENCLOSING 16
#define MAX_PASSES 3
/* A pass ends after so many runs without a find. */
#define THOROUGH_PATIENCE 300
#define QUICK_PATIENCE 100
#define UNTESTED UINT32_MAX
/* A field this near to its span is taken for a length, and one further off for an offset. */
#define MAX_HEADER 8

/* A number that is small enough to count bytes of the input. */
struct candidate {
    struct layout_field field;
    uint32_t loss; /* the edges that run less often if it alone is raised */
};

struct survey {
    struct study *study;
    ARRAY(struct candidate) candidates;
    uint32_t growth;
};

static bool is_small(struct bytes input, struct layout_field *field)
{
    uint64_t value = 0;

    if (field->at + (size_t)field->width > input.size)
        return false;
    layout_load(field, input.data, &value);
    field->said = (uint32_t)value;
    return value > 0 && value <= input.size;
}

/* The same number with zeroes beside it is tried at its greatest width only. */
static bool is_part_of_wider(struct bytes input, struct layout_field field)
{
    for (int big = 0; big < 2 && field.width < 4; big++) {
        struct layout_field wider = {big ? field.at - field.width : field.at,
                                     .width = 2 * field.width, .encoding = (uint8_t)big};
        if ((field.width == 1 || big == field.encoding) && wider.at <= field.at &&
            is_small(input, &wider) && wider.said == field.said)
            return true;
    }
    return false;
}

static void list_of_width(struct survey *survey, uint8_t width, bool is_aligned)
{
    struct bytes input = survey->study->input;

    for (uint32_t at = 0; at < input.size && survey->candidates.count < MAX_CANDIDATES; at++) {
        for (uint8_t big = 0; big <= (width > 1) && (at % width == 0) == is_aligned; big++) {
            struct layout_field field = {at, .width = width, .encoding = big};
            if (is_small(input, &field) && !is_part_of_wider(input, field))
                array_push(&survey->candidates, (struct candidate){field, UNTESTED});
        }
    }
}

/*
 * Wide ones come first, as they are seldom small by chance. Among zeroes, one byte can be read in
 * either order, and then the aligned reading is the likelier.
 */
static void list_binary(struct survey *survey)
{
    for (uint8_t width = 4; width > 0; width /= 2) {
        list_of_width(survey, width, true);
        list_of_width(survey, width, false);
    }
}

static void list_numerals(struct survey *survey)
{
    struct bytes input = survey->study->input;

    for (uint32_t at = 0; at < input.size && survey->candidates.count < MAX_CANDIDATES; at++) {
        struct layout_field field = {at, .encoding = LAYOUT_DECIMAL};
        while (at < input.size && isdigit(input.data[at]))
            at++;
        field.width = (uint8_t)(at - field.at);
        if (at - field.at <= MAX_DIGITS && is_small(input, &field))
            array_push(&survey->candidates, (struct candidate){field, UNTESTED});
    }
}

static uint32_t loss_in(const struct study *study, const struct hits *hits)
{
    const struct hits *path = &study->path;
    uint32_t loss = 0;

    for (size_t i = 0; i < path->n_touched; i++)
        loss += !hits || hits_on(hits, path->touched[i]) < path->count[path->touched[i]];
    return loss;
}

static uint32_t loss_with(struct study *study, const struct layout_field *field, uint64_t value)
{
    study_reset(study);
    layout_store(field, study->copy.data, value);
    return loss_in(study, study_run(study));
}

static uint32_t loss_if_raised(struct survey *survey, struct candidate *candidate)
{
    if (candidate->loss == UNTESTED)
        candidate->loss =
            loss_with(survey->study, &candidate->field, candidate->field.said + survey->growth);
    return candidate->loss;
}

static bool is_boundary(const struct study *study, uint32_t offset)
{
    for (size_t i = 0; i < study->layout->fields.count; i++) {
        const struct layout_field *known = &study->layout->fields.items[i];
        if (offset == known->end || (offset == known->start && !layout_is_size(known)))
            return true;
    }
    return offset == study->input.size;
}

struct spans {
    struct layout_field list[MAX_SPANS];
    size_t count;
};

static void add_span(const struct study *study, struct layout_field field, int64_t start,
                     struct spans *spans)
{
    int64_t end = start + field.said;

    if (spans->count == MAX_SPANS || start < 0 || end > (int64_t)study->input.size ||
        (end > field.at && end < field.at + field.width) ||
        (end < field.at && start > 0 && field.at - start <= MAX_HEADER))
        return;
    for (size_t i = 0; i < spans->count; i++)
        if (spans->list[i].start == start)
            return;
    field.start = (uint32_t)start;
    field.end = (uint32_t)end;
    spans->list[spans->count++] = field;
}

/* The likelier come first: those between known boundaries, and then those by the field itself. */
static struct spans list_spans(const struct study *study, struct layout_field field)
{
    int64_t at = field.at, after = at + field.width;
    const int64_t starts[] = {after,     at,     0,         after + 4, at - 4,
                              after + 1, at - 1, after + 2, at - 2};
    struct spans spans = {.count = 0};

    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (is_boundary(study, (uint32_t)(starts[i] + field.said)))
            add_span(study, field, starts[i], &spans);
    for (size_t i = 0; i < study->layout->fields.count; i++) {
        const struct layout_field *known = &study->layout->fields.items[i];
        if (is_boundary(study, known->start + field.said))
            add_span(study, field, known->start, &spans);
        if (is_boundary(study, known->end + field.said))
            add_span(study, field, known->end, &spans);
    }
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        add_span(study, field, starts[i], &spans);
    return spans;
}

/* Inserts bytes at the end of the first field's span, and mends all of them with the known ones. */
static uint32_t loss_if_grown(struct survey *survey, const struct layout_field *fields,
                              size_t count)
{
    struct study *study = survey->study;
    uint8_t *end = study->copy.data + fields->end;

    study_reset(study);
    memmove(end + survey->growth, end, study->copy.size - fields->end);
    memset(end, 0, survey->growth);
    study->copy.size += survey->growth;
    for (size_t i = 0; i < count; i++)
        layout_add(&study->copy_layout, fields[i]);
    layout_edit(&study->copy_layout, fields->end, 0, survey->growth);
    return loss_in(study, study_run(study));
}

/* The innermost candidate, written as the group's first, whose span holds all of the group. */
static bool find_enclosing(struct survey *survey, const struct layout_field *group, size_t count,
                           struct layout_field *out)
{
    const struct study *study = survey->study;
    bool found = false;

    for (size_t i = 0; i < survey->candidates.count; i++) {
        struct candidate *other = &survey->candidates.items[i];
        struct layout_field outer = other->field;
        outer.start = outer.at + group->start - group->at;
        outer.end = outer.start + outer.said;
        if (outer.width == group->width && outer.encoding == group->encoding &&
            (!found || outer.at > out->at) && outer.at + outer.width <= group[count - 1].at &&
            outer.start <= group->start && outer.end >= group[count - 1].end &&
            outer.end <= study->input.size &&
            !layout_field_at(study->layout, outer.at, outer.width) &&
            loss_if_raised(survey, other) > 0) {
            found = true;
            *out = outer;
        }
    }
    return found;
}

/* Boxes that must fill one another exactly can only grow together. */
static size_t add_enclosing(struct survey *survey, struct layout_field group[MAX_ENCLOSING])
{
    size_t count = 1;

    while (count < MAX_ENCLOSING && find_enclosing(survey, group, count, &group[count]))
        count++;
    return count;
}

static void accept(struct study *study, const struct layout_field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct layout_field field = fields[i];
        bool is_near = labs((long)field.start - field.at) <= MAX_HEADER + field.width;
        bool is_whole = field.end == study->input.size;
        field.role = (is_near && (field.start > 0 || field.at < 4)) || is_whole ? LAYOUT_LENGTH
                                                                                : LAYOUT_OFFSET;
        layout_add(study->layout, field);
    }
}

/* In a record with a checksum, a number near its start that counts the bytes to its end. */
static bool is_implied(const struct input_layout *layout, const struct layout_field *field)
{
    for (size_t i = 0; i < layout->fields.count && field->width > 1; i++) {
        const struct layout_field *sum = &layout->fields.items[i];
        if (sum->role == LAYOUT_CHECKSUM && sum->end == field->end && field->said >= 4 &&
            field->start >= field->at && field->start <= field->at + field->width + MAX_HEADER &&
            labs((long)sum->start - field->at) <= MAX_HEADER)
            return true;
    }
    return false;
}

/* A parser that cuts a length down to what is there takes a greater one, but minds a smaller. */
static bool try_lenient(struct study *study, const struct spans *spans)
{
    const struct layout_field *field = spans->list;

    if (field->width == 1 || field->said < 4 || !is_boundary(study, field->end) ||
        loss_with(study, field, 0) == 0)
        return false;
    accept(study, field, 1);
    return true;
}

static bool try_candidate(struct survey *survey, struct candidate *candidate)
{
    struct study *study = survey->study;
    struct spans spans = list_spans(study, candidate->field);
    struct layout_field group[MAX_ENCLOSING], best[MAX_ENCLOSING];
    size_t n_best = 0;

    if (!spans.count)
        return false;
    if (loss_if_raised(survey, candidate) == 0)
        return try_lenient(study, &spans);
    if (is_implied(study->layout, spans.list)) { /* even if its record allows no other size */
        accept(study, spans.list, 1);
        return true;
    }
    /* Loops over more bytes end differently, so a little may stay lost. */
    uint32_t bar = candidate->loss / 3 + 1;
    for (size_t i = 0; i < spans.count && bar > 0 && study_goes_on(study); i++) {
        group[0] = spans.list[i];
        size_t most = add_enclosing(survey, group);
        for (size_t count = 1; count <= most && bar > 0; count = MAX(count + 1, most)) {
            uint32_t loss = loss_if_grown(survey, group, count);
            if (loss < bar) {
                bar = loss;
                memcpy(best, group, (n_best = count) * sizeof(*group));
            }
        }
        if (n_best && is_boundary(study, best->end))
            break;
    }
    /* The new bytes alone may have done it, by pushing the field out of the parser's way. */
    if (!n_best || (best->end < study->input.size && loss_if_grown(survey, best, 0) <= bar))
        return false;
    accept(study, best, n_best);
    return true;
}

static bool run_pass(struct survey *survey, uint32_t growth)
{
    struct study *study = survey->study;
    uint64_t patience = study->thorough ? THOROUGH_PATIENCE : QUICK_PATIENCE;
    uint64_t last_run = study->n_runs + patience;
    bool found = false;

    for (size_t i = 0; i < survey->candidates.count && growth != survey->growth; i++)
        survey->candidates.items[i].loss = UNTESTED;
    survey->growth = growth;
    for (size_t i = 0;
         i < survey->candidates.count && study->n_runs < last_run && study_goes_on(study); i++) {
        struct candidate *candidate = &survey->candidates.items[i];
        const struct layout_field *field = &candidate->field;
        if (!layout_field_at(study->layout, field->at, field->width) &&
            layout_can_hold(field, field->said + growth) && try_candidate(survey, candidate)) {
            found = true;
            last_run = study->n_runs + patience;
        }
    }
    return found;
}

/* Gives a checksum the length that another of its check has, if that says the right number. */
static void copy_length(struct study *study, struct layout_field length, uint32_t shift,
                        const struct layout_field *sum)
{
    uint64_t value;

    length.at += shift;
    length.start += shift;
    length.end = sum->end;
    length.said = length.end - length.start;
    if (length.start <= length.end && (size_t)length.at + length.width <= length.end &&
        !layout_field_at(study->layout, length.at, length.width) &&
        layout_load(&length, study->input.data, &value) && value == length.said)
        layout_add(study->layout, length);
}

void study_like_records(struct study *study)
{
    struct input_layout known = {0};
    struct map models = {0}; /* by check: a length, and the checksum that ends with its span */

    layout_copy(&known, study->layout);
    const struct layout_field *fields = known.fields.items;
    for (uint32_t sum = 0; sum < known.fields.count; sum++)
        for (uint32_t i = 0; i < known.fields.count && fields[sum].role == LAYOUT_CHECKSUM; i++)
            if (fields[i].role == LAYOUT_LENGTH && fields[i].end == fields[sum].end &&
                labs((long)fields[sum].start - fields[i].at) <= MAX_HEADER)
                map_put(&models, fields[sum].check, i * LAYOUT_MAX_FIELDS + sum);
    for (const struct layout_field *sum = fields; sum < fields + known.fields.count; sum++) {
        uint32_t model = sum->role == LAYOUT_CHECKSUM ? map_get(&models, sum->check) : MAP_NONE;
        if (model != MAP_NONE)
            copy_length(study, fields[model / LAYOUT_MAX_FIELDS],
                        sum->start - fields[model % LAYOUT_MAX_FIELDS].start, sum);
    }
    map_free(&models);
    layout_free(&known);
}

void study_lengths(struct study *study)
{
    struct survey survey = {.study = study};
    struct bytes input = study->input;

    if (study_may_be_binary(study) || input.size <= SHORT_TEXT)
        list_binary(&survey);
    list_numerals(&survey);
    /* One that is found may be what another was waiting for. */
    for (int pass = 0; pass < (study->thorough ? MAX_PASSES : 1); pass++)
        if (!run_pass(&survey, STUDY_MAX_GROWTH))
            break;
    /* That growth keeps alignments, but may be more than the program allows. */
    if (study->thorough)
        run_pass(&survey, 1);
    study_like_records(study);
    array_free(&survey.candidates);
}

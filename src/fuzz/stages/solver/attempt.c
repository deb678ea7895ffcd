/* One attempt on one entry: pad, colour, read the operands, then try the patches. */
#include <string.h>

#include "fuzz/stages/solver/goals.h"
#include "fuzz/stages/solver/solver.h"

/* Padding that changes the path is paid for in every loop over the input. */
#define MAX_DEAR_PADDING 256
/* A loop that has made progress is followed for this many turns, if it has few sites. */
#define MAX_PURSUIT_STEPS 256
#define MAX_PURSUIT_SITES 12
#define PURSUIT_ROOM 64
#define MAX_COMBINED 512

struct limits {
    unsigned colour_runs, pursuits, combinations;
    size_t growth; /* for a length that is patched */
    struct site_limits probe;
};

static const struct limits quick = {96, 2, 4, 1024, {.hits_each = 16, .readings = 1024}};
static const struct limits thorough = {512, 16, 48, 68 << 10, {.hits_each = 256, .readings = 8192}};

/* An input with its twin, its path, and what has been derived from them. */
struct twin_input {
    struct bytes twins[2]; /* each with room for the greatest size */
    size_t used;           /* the rest is padding, which is dropped unless a patch lands there */
    uint32_t near;         /* where it was last patched */
    struct input_layout layout;
    struct hits path;
    site_list sites;
    struct patches patches;
};

struct attempt {
    struct tries tries; /* first, for its callback */
    struct frontier *frontier;
    const struct effort *effort;
    const struct limits *limits;
    size_t max_size;
    uint8_t *scratch;
    struct input_layout *scratch_layout;
    struct twin_input subject;
    struct probe_log logs[2];
    unsigned pursuits;
    uint32_t near;                  /* where the last patch was */
    const struct compare_site *aim; /* of the patch that is being tried alone */
    bool is_on_trail;               /* patches are being combined, or a loop is pursued */
    ARRAY(struct patch) harmless;   /* the best patches that cost no coverage, to be combined */
};

static void subject_init(struct twin_input *subject, struct bytes plain, size_t used,
                         size_t max_size)
{
    *subject = (struct twin_input){.used = used};
    for (int twin = 0; twin < 2; twin++) {
        subject->twins[twin] = (struct bytes){mem_resize(NULL, max_size, 1), plain.size};
        memcpy(subject->twins[twin].data, plain.data, plain.size);
    }
}

static void subject_free(struct twin_input *subject)
{
    free(subject->twins[0].data);
    free(subject->twins[1].data);
    layout_free(&subject->layout);
    hits_free(&subject->path);
    array_free(&subject->sites);
    patches_free(&subject->patches);
}

/*
 * Branches on a hash of the input, as anti-fuzzing adds them, make a find of nearly any change. So
 * one is followed only if it is what a patch was for, or reaches sensitive code.
 */
static bool follow_find(struct tries *tries, entry_id entry)
{
    struct attempt *attempt = (struct attempt *)tries;

    if (campaign_steering_metrics(tries->round->options) && !attempt->is_on_trail &&
        !frontier_is_passed(attempt->frontier, &tries->hits, attempt->aim))
        return false;
    array_push(&tries->round->solver->finds, (struct lead){entry, attempt->near});
    if (attempt->aim)
        frontier_reward(attempt->frontier, attempt->aim);
    return true;
}

static bool run_padded(struct attempt *attempt, size_t padding)
{
    struct twin_input *subject = &attempt->subject;
    struct bytes *plain = &subject->twins[0];

    plain->size = MIN(subject->used + padding, attempt->max_size);
    memset(plain->data + subject->used, 0, plain->size - subject->used);
    return plain->size > subject->used && tries_run(&attempt->tries, *plain, &subject->layout);
}

static bool has_all_edges(const struct hits *hits, const struct hits *of)
{
    for (size_t i = 0; i < of->n_touched; i++)
        if (of->touched[i] >= hits->capacity || !hits->count[of->touched[i]])
            return false;
    return true;
}

/* Takes the first form that still goes everywhere that the entry does. */
static bool take_other_form(struct attempt *attempt)
{
    struct twin_input *subject = &attempt->subject;
    struct bytes form = {attempt->scratch, 0};

    for (unsigned number = 0; number < RESHAPE_FORMS; number++) {
        if (!reshape(attempt->effort->reshaping, number, subject->twins[0], &form,
                     attempt->max_size) ||
            !tries_run(&attempt->tries, form, &(struct input_layout){0}) ||
            !has_all_edges(&attempt->tries.hits, &subject->path))
            continue;
        memcpy(subject->twins[0].data, form.data, form.size);
        subject->layout.fields.count = 0;
        subject->used = subject->twins[0].size = form.size;
        hits_copy(&subject->path, &attempt->tries.hits);
        return true;
    }
    return false;
}

/* A comparison may read bytes that the entry does not have, as zeroes in a buffer. */
static void pad(struct attempt *attempt)
{
    struct twin_input *subject = &attempt->subject;
    struct tries *tries = &attempt->tries;
    size_t padding = attempt->effort->padding;

    if (run_padded(attempt, padding) && tries_took_path(tries, &subject->path))
        return;
    if (attempt->effort->thorough && run_padded(attempt, MIN(padding, MAX_DEAR_PADDING)) &&
        has_all_edges(&tries->hits, &subject->path)) {
        hits_copy(&subject->path, &tries->hits);
        subject->used = subject->twins[0].size;
    }
    subject->twins[0].size = subject->used;
}

static void colour(struct attempt *attempt, struct twin_input *subject, bool keeps_words)
{
    struct colouring colouring = {subject->twins[0], subject->used, keeps_words,
                                  .max_runs = attempt->limits->colour_runs};

    subject->twins[1].size = subject->twins[0].size;
    tries_colour(&attempt->tries, colouring, &subject->layout, &subject->path,
                 subject->twins[1].data);
}

/* Probes both twins, and fills in the subject's patches. */
static void examine(struct attempt *attempt, struct twin_input *subject, bool in_pursuit)
{
    struct tries *tries = &attempt->tries;
    const struct limits *limits = in_pursuit ? &thorough : attempt->limits;
    const struct bytes *twins = subject->twins;
    bool differ = memcmp(twins[0].data, twins[1].data, twins[0].size) != 0;

    patches_clear(&subject->patches);
    for (int twin = 0; twin <= differ; twin++)
        if (!tries_probe(tries, &subject->sites, limits->probe, twins[twin], &subject->layout,
                         &attempt->logs[twin]) &&
            twin == 0)
            return;
    goals_derive(&(struct evidence){{twins[0].data, twins[1].data},
                                    twins[0].size,
                                    subject->used,
                                    subject->near,
                                    &subject->sites,
                                    {&attempt->logs[0], &attempt->logs[differ]},
                                    attempt->frontier,
                                    attempt->effort->thorough,
                                    in_pursuit,
                                    tries->round->dictionary},
                 &subject->patches);
}

/* Writes the result to the scratch, and returns it; or nothing if it is too long. */
static struct bytes apply_patches(struct attempt *attempt, const struct twin_input *subject,
                                  const struct patch *patches, size_t count)
{
    size_t used = subject->used, needed = used;

    for (size_t i = 0; i < count; i++)
        needed = MAX(needed, (size_t)patches[i].at + patches[i].removed);
    struct bytes input = {attempt->scratch, MIN(needed, subject->twins[0].size)};
    memcpy(input.data, subject->twins[0].data, input.size);
    layout_copy(attempt->scratch_layout, &subject->layout);
    if (!patches_apply(patches, count, &input, &used, attempt->max_size, attempt->scratch_layout))
        return (struct bytes){0};
    return (struct bytes){input.data, used};
}

static bool run_patched(struct attempt *attempt, const struct twin_input *subject,
                        const struct patch *patches, size_t count)
{
    struct bytes input = apply_patches(attempt, subject, patches, count);

    if (!input.data)
        return false;
    attempt->near = patches->at;
    attempt->aim = count == 1 ? &subject->sites.items[patches->site] : NULL;
    bool sound = tries_run(&attempt->tries, input, attempt->scratch_layout);
    attempt->aim = NULL;
    return sound;
}

/* A length that is patched may need its bytes too. It comes second, as they move all that follows.
 */
static void run_obeyed(struct attempt *attempt, const struct patch *patch)
{
    struct bytes input = apply_patches(attempt, &attempt->subject, patch, 1);

    if (input.data &&
        layout_obey_length(attempt->scratch_layout, &input,
                           MIN(attempt->max_size, input.size + attempt->limits->growth)))
        tries_run(&attempt->tries, input, attempt->scratch_layout);
}

/*
 * If the last run, with this patch, went further round a loop, makes it the subject. Coverage alone
 * would not keep it: the edges are old, and the counts may be in their old buckets.
 */
static bool advance(struct attempt *attempt, const struct twin_input *from, struct patch patch,
                    struct twin_input *to)
{
    const struct hits *hits = &attempt->tries.hits;
    site_list risen = {0};
    size_t used = from->used;

    if (hits->n_touched + MAX_PURSUIT_SITES >= from->path.n_touched)
        frontier_choose_risen(attempt->frontier, &from->path, hits, &risen);
    bool loops = false;
    for (size_t i = 0; i < hits->n_touched && !loops; i++) {
        edge_id edge = hits->touched[i];
        loops = hits->count[edge] > 1 &&
                (edge >= from->path.capacity || hits->count[edge] > from->path.count[edge]);
    }
    if (!loops || !risen.count || risen.count > MAX_PURSUIT_SITES) {
        array_free(&risen);
        return false;
    }
    array_free(&to->sites);
    to->sites = risen;
    to->near = patch.at;
    hits_copy(&to->path, hits);
    layout_copy(&to->layout, attempt->scratch_layout);
    for (int twin = 0; twin < 2; twin++) {
        memmove(to->twins[twin].data, from->twins[twin].data, from->twins[twin].size);
        to->twins[twin].size = from->twins[twin].size;
        to->used = used;
        patch_apply(&patch, &to->twins[twin], &to->used, attempt->max_size);
    }
    return true;
}

static bool take_step(struct attempt *attempt, struct twin_input *subject)
{
    examine(attempt, subject, true);
    for (size_t i = 0; i < subject->patches.list.count && tries_go_on(&attempt->tries); i++) {
        const struct patch *patch = &subject->patches.list.items[i];
        if (patch->is_last && run_patched(attempt, subject, patch, 1) &&
            advance(attempt, subject, *patch, subject))
            return true;
    }
    return false;
}

/* The loop may have come to the input's end, or to bytes that have no colour. */
static bool refresh(struct attempt *attempt, struct twin_input *subject)
{
    struct patch longer = {PATCH_RESIZE, .at = (uint32_t)subject->used + PURSUIT_ROOM};

    if (subject->near + sizeof(uint64_t) >= subject->used && longer.at <= attempt->max_size) {
        patches_apply(&longer, 1, &subject->twins[0], &subject->used, attempt->max_size,
                      &subject->layout);
    }
    if (!tries_run(&attempt->tries, subject->twins[0], &subject->layout))
        return false;
    hits_copy(&subject->path, &attempt->tries.hits);
    colour(attempt, subject, false);
    return true;
}

static void pursue(struct attempt *attempt, const struct patch *patch)
{
    struct twin_input subject;

    subject_init(&subject, (struct bytes){attempt->scratch, 0}, 0, attempt->max_size);
    if (advance(attempt, &attempt->subject, *patch, &subject)) {
        attempt->pursuits++;
        attempt->is_on_trail = true;
        for (int step = 0; step < MAX_PURSUIT_STEPS; step++)
            if (!take_step(attempt, &subject) &&
                !(step > 0 && refresh(attempt, &subject) && take_step(attempt, &subject)))
                break;
        attempt->is_on_trail = false;
    }
    subject_free(&subject);
}

/*
 * Comparisons that are merged before any branch give no feedback one by one. The first combination
 * has every patch for equality that fits; later ones vary which of two rivals wins, and the rest.
 * A group of 0 stands for all.
 */
static void combine(struct attempt *attempt, uint32_t group, unsigned number)
{
    struct rng *rng = attempt->tries.round->rng;
    size_t count = attempt->harmless.count, taken = 0;
    struct patch *order = mem_copy(attempt->harmless.items, count * sizeof(*order));
    unsigned percent = number < 2 || number % 2 ? 100 : 80;

    for (size_t i = 0; i < count; i++) {
        size_t pick = i + (number ? rng_below(rng, count - i) : 0);
        struct patch patch = order[pick];
        bool fits = (!group || patch.group == group) && rng_percent(rng, !patch.optional ? percent
                                                                         : number        ? 40
                                                                                         : 0);
        order[pick] = order[i];
        for (size_t n = 0; n < taken && fits; n++)
            fits = !patches_clash(&order[n], &patch);
        if (fits)
            order[taken++] = patch;
    }
    patches_order_for_applying(order, taken);
    if (taken > 1)
        run_patched(attempt, &attempt->subject, order, taken);
    free(order);
}

static void combine_all(struct attempt *attempt)
{
    unsigned combinations = attempt->limits->combinations;
    struct map sizes = {0};

    for (unsigned number = 0; number < combinations && attempt->harmless.count > 1; number++)
        combine(attempt, 0, number);
    for (size_t i = 0; i < attempt->harmless.count; i++) {
        uint32_t group = attempt->harmless.items[i].group, size = map_get(&sizes, group);
        size = size == MAP_NONE ? 1 : size + 1;
        map_put(&sizes, group, size);
        for (unsigned number = 0; group && size == 2 && number < combinations / 4; number++)
            combine(attempt, group, number);
    }
    map_free(&sizes);
}

static void try_patches(struct attempt *attempt)
{
    struct twin_input *subject = &attempt->subject;
    struct tries *tries = &attempt->tries;
    int64_t reserve = tries->runs_left / 8; /* for the combinations */

    for (size_t i = 0; i < subject->patches.list.count; i++) {
        const struct patch *patch = &subject->patches.list.items[i];
        if (!tries_go_on(tries) || tries->runs_left <= reserve)
            break;
        if (!run_patched(attempt, subject, patch, 1))
            continue;
        bool unchanged = tries_took_path(tries, &subject->path);
        if (patch->is_best && attempt->harmless.count < MAX_COMBINED &&
            (unchanged ||
             (!patch->optional && tries->hits.n_touched + 2 >= subject->path.n_touched)))
            array_push(&attempt->harmless, *patch);
        if (patch->is_last && !unchanged && attempt->pursuits < attempt->limits->pursuits)
            pursue(attempt, patch);
        if (!unchanged)
            run_obeyed(attempt, patch);
    }
    attempt->is_on_trail = true;
    combine_all(attempt);
}

static bool has_open_site(const site_list *sites)
{
    for (size_t i = 0; i < sites->count; i++)
        if (sites->items[i].open)
            return true;
    return false;
}

static void solve(struct attempt *attempt, enum choice choice)
{
    struct twin_input *subject = &attempt->subject;
    struct frontier *frontier = attempt->frontier;

    if (!tries_run(&attempt->tries, subject->twins[0], &subject->layout))
        return;
    hits_copy(&subject->path, &attempt->tries.hits);
    if (attempt->effort->reshaping != RESHAPE_NOTHING && !take_other_form(attempt))
        return;
    frontier_update(frontier, &attempt->tries.round->evaluator->corpus->coverage);
    frontier_choose(frontier, &subject->path, choice, &subject->sites);
    if (choice == CHOOSE_ALL ? !subject->sites.count : !has_open_site(&subject->sites))
        return;
    pad(attempt);
    colour(attempt, subject, attempt->effort->keeps_words);
    examine(attempt, subject, false);
    try_patches(attempt);
}

int solver_attempt(struct round *round, const struct assignment *assignment, struct error *err)
{
    const struct effort *effort = assignment->effort;
    struct attempt attempt = {
        .tries = tries_begin(round, &round->solver->account, &assignment->origin,
                             effort->thorough ? 1 : 4, err),
        .frontier = round->probing.frontier,
        .effort = effort,
        .limits = effort->thorough ? &thorough : &quick,
        .max_size = round->options->max_size,
        .scratch = round->scratch,
        .scratch_layout = &round->scratch_layout,
    };
    struct bytes input = {assignment->input.data, MIN(assignment->input.size, attempt.max_size)};

    attempt.tries.on_find = follow_find;
    subject_init(&attempt.subject, input, input.size, attempt.max_size);
    layout_copy(&attempt.subject.layout, &assignment->layout);
    attempt.subject.near = assignment->near;
    solve(&attempt, assignment->choice);
    subject_free(&attempt.subject);
    array_free(&attempt.harmless);
    array_free(&attempt.logs[0].readings);
    array_free(&attempt.logs[1].readings);
    return tries_end(&attempt.tries);
}

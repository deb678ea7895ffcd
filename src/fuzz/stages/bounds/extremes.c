/* Writes the values at which sizes, indices and divisors go wrong, and seeks the bounds by halving.
 */
#include <string.h>

#include "base/search.h"
#include "fuzz/mutate/mutate.h"
#include "fuzz/stages/bounds/bounds.h"
#include "fuzz/stages/bounds/levers.h"

#define COLOUR_RUNS 64
#define HITS_EACH 4
#define MAX_READINGS 1024
#define MAX_LEVERS 24
#define MAX_VALUES 32
/* A length is given its bytes up to this many. */
#define MAX_FEED 0x1100
#define FILLER 'A'
#define MIXES_PER_LEVER 32
#define MAX_MIXED 3
/* In a mix, the bound is so many times as likely as another value that passes. */
#define BOUND_WEIGHT 4
/* A run that loses more than one in so many of its sensitive edges has been turned away. */
#define EDGES_PER_LOSS 16

struct drive {
    struct tries *tries;
    const struct traced_entry *entry;
    ARRAY(struct patch) accepted; /* those that have passed the checks */

    const struct lever *lever;
    edge_id way_in;      /* to its sink */
    unsigned n_timeouts; /* that its values have caused */
};

static struct bytes apply(struct drive *drive, const struct patch *patches, size_t count)
{
    struct round *round = drive->tries->round;
    struct bytes input = {round->scratch, drive->entry->input.size};
    size_t used = input.size;

    memcpy(input.data, drive->entry->input.data, input.size);
    layout_copy(&round->scratch_layout, drive->entry->layout);
    patches_apply(patches, count, &input, &used, round->options->max_size, &round->scratch_layout);
    return input;
}

/* The check that turns a value away may come before its sink, or after. */
static bool passes_checks(struct drive *drive, struct bytes input)
{
    struct tries *tries = drive->tries;
    const struct hits *path = &drive->entry->path;
    bool is_sound = tries_run(tries, input, &tries->round->scratch_layout);
    const struct edge_table *table = tries->round->evaluator->corpus->table;
    size_t n_sensitive = 0, n_lost = 0;

    drive->n_timeouts += tries->timed_out;
    if (!is_sound || hits_on(&tries->hits, drive->way_in) < hits_on(path, drive->way_in))
        return false;
    for (size_t i = 0; i < path->n_touched; i++) {
        if (!weights_are_sensitive(edge_table_get(table, path->touched[i])->weights))
            continue;
        n_sensitive++;
        n_lost += !hits_on(&tries->hits, path->touched[i]);
    }
    return n_lost <= n_sensitive / EDGES_PER_LOSS;
}

/* A length that is known gets its bytes where they belong, and any other at the input's end. */
static struct bytes feed(struct round *round, struct bytes input, size_t more)
{
    size_t size = MIN(input.size + more, round->options->max_size);

    if (layout_obey_length(&round->scratch_layout, &input, size))
        return input;
    memset(input.data + input.size, FILLER, size - input.size);
    layout_edit(&round->scratch_layout, input.size, 0, size - input.size);
    return (struct bytes){input.data, size};
}

static bool is_accepted(struct drive *drive, uint64_t value)
{
    const struct lever *lever = drive->lever;
    struct patch patch = lever_patch(lever, drive->entry->input.data, value);
    uint64_t old = lever->source.value;

    if (passes_checks(drive, apply(drive, &patch, 1)))
        return true;
    return lever->counts_bytes && !drive->n_timeouts && value > 2 * old + 1 && value <= MAX_FEED &&
           passes_checks(drive, feed(drive->tries->round, apply(drive, &patch, 1), value - old));
}

static void keep_for_mixing(struct drive *drive, uint64_t value)
{
    struct patch patch = lever_patch(drive->lever, drive->entry->input.data, value);

    array_push(&drive->accepted, patch);
}

static uint64_t greatest_value(const struct number_source *source)
{
    return source->radix ? UINT64_MAX : cut_to_width(UINT64_MAX, source->size);
}

/* In rising order. Adding a power of two leaves a product that wraps, or a cut value, as it was. */
static size_t list_values(const struct lever *lever, uint64_t values[MAX_VALUES])
{
    uint64_t old = lever->source.value, most = greatest_value(&lever->source),
             zero = lever->source.zero;
    uint64_t wraps = lever->factor > 1 ? UINT32_MAX / lever->factor + 1 : 0;
    const uint64_t wanted[] = {0,
                               1,
                               old - 1,
                               old + 1,
                               2 * old + 1,
                               zero,
                               (zero - 1) & most,
                               0x7f,
                               0xff,
                               old + 0x100,
                               old + 0x1000,
                               0x7fff,
                               0xffff,
                               old + 0x10000,
                               wraps ? wraps - 1 : 0,
                               wraps,
                               old + (1U << 30),
                               INT32_MAX,
                               old + (1U << 31),
                               UINT32_MAX,
                               most / 2 + 1,
                               most};
    size_t count = 0;

    memcpy(values, wanted, sizeof(wanted));
    qsort(values, COUNT_OF(wanted), sizeof(*values), by_address);
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (values[i] <= most && values[i] != old && (!count || values[i] != values[count - 1]))
            values[count++] = values[i];
    return count;
}

/* If any value that passes the program's checks does harm, the last of them is the likeliest to. */
static void seek_bound(struct drive *drive, uint64_t passes, uint64_t fails)
{
    while (tries_go_on(drive->tries) && !drive->n_timeouts) {
        uint64_t middle = passes + (fails - passes) / 2;
        if (middle == passes)
            break;
        *(is_accepted(drive, middle) ? &passes : &fails) = middle;
    }
    for (int i = 0; i < BOUND_WEIGHT; i++)
        keep_for_mixing(drive, passes);
}

static void pull(struct drive *drive)
{
    uint64_t values[MAX_VALUES], old = drive->lever->source.value, passes = old, fails = 0;
    size_t count = list_values(drive->lever, values);

    drive->n_timeouts = 0;
    for (size_t i = 0; i < count && tries_go_on(drive->tries); i++) {
        /* Between a value that is slow and those that wrap, all are slow. */
        if (drive->n_timeouts && i + 1 < count && (values[i] < INT32_MAX || drive->n_timeouts > 1))
            continue;
        bool accepted = is_accepted(drive, values[i]);
        if (accepted)
            keep_for_mixing(drive, values[i]);
        if (values[i] > old && !fails)
            *(accepted ? &passes : &fails) = values[i];
    }
    if (fails && !drive->n_timeouts)
        seek_bound(drive, passes, fails);
}

/* The last edge of the path that leads to an address at or before the sink's. */
static edge_id way_into(const struct drive *drive, const struct probe_point *sink)
{
    const struct edge_table *table = drive->tries->round->evaluator->corpus->table;
    const struct hits *path = &drive->entry->path;
    edge_id best = path->touched[0];
    uint64_t least = UINT64_MAX;

    for (size_t i = 0; i < path->n_touched; i++) {
        const struct edge *edge = edge_table_get(table, path->touched[i]);
        if (edge->dst_module == sink->module && sink->vaddr - edge->dst_vaddr < least) {
            least = sink->vaddr - edge->dst_vaddr;
            best = path->touched[i];
        }
    }
    return best;
}

/* Counts of channels, bits and the like are small, and often wrong only beside one another. */
static struct patch pick_patch(struct drive *drive, const lever_list *levers)
{
    struct rng *rng = drive->tries->round->rng;
    const struct lever *lever = &levers->items[rng_below(rng, levers->count)];
    uint64_t values[MAX_VALUES], ticket = rng_below(rng, 4);

    if (ticket < 2 && drive->accepted.count)
        return drive->accepted.items[rng_below(rng, drive->accepted.count)];
    uint64_t value = ticket % 2 ? values[rng_below(rng, list_values(lever, values))]
                                : rng_below(rng, 2 + (4U << rng_below(rng, 4)));
    return lever_patch(lever, drive->entry->input.data, value);
}

/* A product, or an offset and a size, needs several numbers to be wrong at once. */
static void mix(struct drive *drive, const lever_list *levers)
{
    struct patch patches[MAX_MIXED];
    size_t count = 0;

    for (size_t wanted = 2 + rng_below(drive->tries->round->rng, MAX_MIXED - 1); wanted--;) {
        bool fits = true;
        patches[count] = pick_patch(drive, levers);
        for (size_t i = 0; i < count; i++)
            fits &= !patches_clash(&patches[i], &patches[count]);
        count += fits;
    }
    patches_order_for_applying(patches, count);
    tries_run(drive->tries, apply(drive, patches, count), &drive->tries->round->scratch_layout);
}

static void read_levers(const site_list *sinks, struct bytes plain, const uint8_t *twin,
                        const struct probe_log logs[2], lever_list *out)
{
    struct input_view view = {0};

    out->count = 0;
    view_build(&view, plain.data, twin, plain.size);
    levers_find(&view, sinks, logs, out);
    view_free(&view);
}

/* Most texts have no number that reaches a sink, and one probe shows that. */
static void find_levers(struct drive *drive, const site_list *sinks, lever_list *out)
{
    const struct traced_entry *entry = drive->entry;
    struct bytes twin = {mem_alloc(entry->input.size, 1), entry->input.size};
    const struct site_limits limits = {HITS_EACH, .readings = MAX_READINGS};
    struct probe_log logs[2] = {0};

    if (tries_probe(drive->tries, sinks, limits, entry->input, entry->layout, &logs[0]))
        read_levers(sinks, entry->input, entry->input.data, logs, out);
    if (out->count || (logs[0].readings.count && !mutate_looks_like_text(entry->input))) {
        tries_colour(drive->tries,
                     (struct colouring){entry->input, twin.size, true, .max_runs = COLOUR_RUNS},
                     entry->layout, &entry->path, twin.data);
        if (memcmp(twin.data, entry->input.data, twin.size) != 0 &&
            tries_probe(drive->tries, sinks, limits, twin, entry->layout, &logs[1]))
            read_levers(sinks, entry->input, twin.data, logs, out);
    }
    array_free(&logs[0].readings);
    array_free(&logs[1].readings);
    free(twin.data);
}

void extremes_try(struct tries *tries, struct frontier *sinks, const struct traced_entry *entry)
{
    struct drive drive = {tries, .entry = entry};
    site_list due = {0};
    lever_list levers = {0};

    frontier_choose(sinks, &entry->path, CHOOSE_DUE, &due);
    if (due.count)
        find_levers(&drive, &due, &levers);
    levers.count = MIN(levers.count, MAX_LEVERS);
    int64_t reserve = tries->runs_left / 3; /* for the mixes */
    for (size_t i = 0; i < levers.count && tries->runs_left > reserve; i++) {
        drive.lever = &levers.items[i];
        drive.way_in = way_into(&drive, &due.items[drive.lever->sink].point);
        pull(&drive);
    }
    size_t n_mixes = MIXES_PER_LEVER * levers.count;
    for (size_t done = 0, most = n_mixes; done < most && tries_go_on(tries); done++) {
        mix(&drive, &levers);
        most = tries->found ? MAX(most, done + n_mixes / 2) : most;
    }
    array_free(&drive.accepted);
    array_free(&levers);
    array_free(&due);
}

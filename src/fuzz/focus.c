#include "fuzz/focus.h"

#include <math.h>

#include "base/file_list.h"

#define CHECK_TIMEOUT_MS 1000
/* The nearest entries get so many parts of the time for each that the others get. */
#define PARTS_FOR_FOCUS 2

int focus_check(const struct campaign_options *options, const char *path, struct error *err)
{
    struct file_list inputs = {0};
    struct runner *runner = NULL;
    struct error elsewhere; /* the campaign says what is wrong with the seeds or the program */
    int result = 0;

    if (file_list_read(path, options->seeds_path ? options->out_path : NULL, &inputs, &elsewhere) ||
        runner_open(&options->tracer, NULL, &runner, &elsewhere)) {
        strings_free(&inputs.paths);
        return 0;
    }
    struct distances *distances = distances_create(options->focus, runner, &options->tracer);
    for (size_t i = 0; i < inputs.paths.count; i++) {
        struct bytes input = {0};
        struct run run;
        bool has_run = !file_read(inputs.paths.items[i], MAX_INPUT_SIZE, &input, &elsewhere) &&
                       !runner_run(runner, input, MAX(options->timeout_ms, CHECK_TIMEOUT_MS), &run,
                                   &elsewhere);
        free(input.data);
        distances_update(distances);
        if (has_run && (result = distances_check(distances, err)) == 0)
            break;
    }
    distances_free(distances);
    runner_close(runner);
    strings_free(&inputs.paths);
    return result;
}

void focus_free(struct focus *focus)
{
    distances_free(focus->distances);
    array_free(&focus->entries);
}

void focus_enrol(struct focus *focus, entry_id entry, const struct hits *hits)
{
    if (!focus->distances)
        return;
    uint32_t distance = distances_of_run(focus->distances, hits);

    if (entry == 0) {
        focus->entries.count = focus->n_arrivals = 0;
        focus->least = DISTANCE_UNKNOWN;
    }
    array_push(&focus->entries, (struct focus_entry){.distance = distance});
    focus->n_arrivals += distance == 0;
    if (distance < focus->least) {
        focus->least = distance;
        focus->nearest = entry;
    }
}

/*
 * The nearest way may be one that no input can take, so each turn counts against an entry, and one
 * step further off is worth a quarter of the turns. Of equals, the newest has got furthest.
 */
entry_id focus_next(struct focus *focus, const struct entry *entries)
{
    entry_id best = ENTRY_NONE;
    double least_price = INFINITY;

    for (entry_id i = 0; i < focus->entries.count && focus->lead_us <= 0; i++) {
        struct focus_entry entry = focus->entries.items[i];
        double behind = entry.distance - focus->least + 1.0;
        double price = behind * behind * (entry.turns + 1);
        if (entry.distance != DISTANCE_UNKNOWN && !entries[i].retired && price <= least_price) {
            least_price = price;
            best = i;
        }
    }
    if (best != ENTRY_NONE)
        focus->entries.items[best].turns++;
    return best;
}

void focus_charge(struct focus *focus, bool was_chosen, uint64_t spent_us)
{
    if (was_chosen)
        focus->lead_us += (int64_t)spent_us + 1;
    else if (focus->lead_us > 0)
        focus->lead_us -= ((int64_t)spent_us + 1) * PARTS_FOR_FOCUS;
}

#include "fuzz/findings/hangs.h"

#include <inttypes.h>
#include <string.h>

/* With the default share, this allows two of the longer runs at once. */
#define HEAD_START_RUNS 64
#define WAITING_FOLDER ".waiting"
#define MAX_WAITING 4096

void hangs_free(struct hangs *hangs)
{
    path_set_free(&hangs->confirmed);
    path_set_free(&hangs->doubtful);
    path_set_free(&hangs->out_of_memory);
    hits_free(&hangs->first_hits);
    array_free(&hangs->waiting);
}

static bool has_time(struct hangs *hangs)
{
    const struct metered_runner *runner = hangs->findings->runner;

    hangs->long_runs.share = runner->options->long_run_share;
    hangs->long_runs.head_start = UINT64_C(1000) * HEAD_START_RUNS * runner->patience_ms;
    return budget_allows(&hangs->long_runs, runner->spent_us);
}

static char *waiting_name(uint32_t id)
{
    return mem_printf(WAITING_FOLDER "/id:%06" PRIu32, id);
}

static int postpone(struct hangs *hangs, struct bytes input, const struct hits *hits,
                    struct waiting waiting, struct error *err)
{
    /* Its path stays new, so the next one like it can have a place. */
    if (hangs->waiting.count == MAX_WAITING)
        return 0;
    path_set_add(&hangs->doubtful, hits);
    waiting.meta.id = hangs->next_waiting_id++;
    array_push(&hangs->waiting, waiting);
    char *name = waiting_name(waiting.meta.id);
    int result =
        folder_write(hangs->findings->runner->output->folder, name, input.data, input.size, err);
    free(name);
    return result;
}

static int save_if_new(struct hangs *hangs, struct bytes input, const struct run *run,
                       const struct hits *path, struct input_meta meta, struct error *err)
{
    struct path_set *known = run->ending.out_of_memory ? &hangs->out_of_memory : &hangs->confirmed;

    if (!path_set_is_new(known, path) || findings_have(hangs->findings, input))
        return 0;
    path_set_add(known, path);
    meta.out_of_memory = run->ending.out_of_memory;
    return findings_save_hang(hangs->findings, meta, input, err);
}

static int run_longer(struct hangs *hangs, struct bytes input, struct run *run, struct error *err)
{
    struct metered_runner *runner = hangs->findings->runner;
    uint64_t start_us = runner->spent_us;
    int result = metered_run(runner, input, runner->patience_ms, run, err);

    hangs->long_runs.spent += runner->spent_us - start_us;
    return result;
}

/* Says yes ever more rarely. */
static bool is_due(uint64_t *count)
{
    ++*count;
    return (*count & (*count - 1)) == 0;
}

int hangs_take(struct hangs *hangs, struct bytes input, struct run *run, struct input_meta meta,
               bool is_promising, struct error *err)
{
    struct metered_runner *runner = hangs->findings->runner;

    runner->output->stats.total_timeouts++;
    if (run->ending.out_of_memory || runner->timeout_ms >= runner->patience_ms)
        return save_if_new(hangs, input, run, run->hits, meta, err);
    if (!path_set_is_new(&hangs->confirmed, run->hits) || findings_have(hangs->findings, input))
        return 0;
    bool is_new = path_set_is_new(&hangs->doubtful, run->hits);
    if (is_new)
        hangs->n_repeats = 0;
    if (!has_time(hangs))
        return is_new ? postpone(hangs, input, run->hits, (struct waiting){meta, is_promising}, err)
                      : 0;
    if (!is_new && !is_due(&hangs->n_repeats))
        return 0;

    /* Later runs are stopped early too, so it is this shorter path that they will resemble. */
    hits_copy(&hangs->first_hits, run->hits);
    if (run_longer(hangs, input, run, err)) {
        struct error also;
        postpone(hangs, input, &hangs->first_hits, (struct waiting){meta, is_promising}, &also);
        return -1;
    }
    if (is_new && (run->ending.outcome != OUTCOME_TIMED_OUT || run->ending.out_of_memory))
        path_set_add(&hangs->doubtful, &hangs->first_hits);
    return run->ending.outcome == OUTCOME_TIMED_OUT
               ? save_if_new(hangs, input, run, &hangs->first_hits, meta, err)
               : 0;
}

static struct waiting take_next(struct hangs *hangs)
{
    struct waiting *list = hangs->waiting.items;
    size_t index = 0;

    while (index < hangs->waiting.count && !list[index].is_promising)
        index++;
    index %= hangs->waiting.count;
    struct waiting next = list[index];
    memmove(list + index, list + index + 1, (--hangs->waiting.count - index) * sizeof(*list));
    return next;
}

int hangs_run_waiting(struct hangs *hangs, struct bytes *input, struct run *run,
                      struct origin *origin, struct error *err)
{
    struct folder *folder = hangs->findings->runner->output->folder;

    *input = (struct bytes){0};
    if (hangs->waiting.count == 0 || !has_time(hangs))
        return 0;
    struct waiting next = take_next(hangs);
    char *name = waiting_name(next.meta.id);
    int result = 0;
    *origin = next.meta.origin;
    if (folder_read(folder, name, MAX_INPUT_SIZE, input, err) == 0 && input->data)
        result = run_longer(hangs, *input, run, err);
    if (result == 0 && input->data && run->ending.outcome == OUTCOME_TIMED_OUT)
        result = save_if_new(hangs, *input, run, run->hits, next.meta, err);
    if (result == 0)
        folder_remove(folder, name);
    free(name);
    return result;
}

int hangs_recall(struct hangs *hangs, const struct saved_file *file, struct error *err)
{
    struct metered_runner *runner = hangs->findings->runner;
    struct bytes input;
    struct run run = {0};

    findings_adopt(hangs->findings, SAVED_HANGS, file, &input);
    int result = input.data ? metered_run(runner, input, runner->timeout_ms, &run, err) : 0;
    if (result == 0 && run.ending.outcome == OUTCOME_TIMED_OUT)
        path_set_add(strstr(file->name, MEMORY_MARK) ? &hangs->out_of_memory : &hangs->confirmed,
                     run.hits);
    free(input.data);
    return result;
}

int hangs_recall_waiting(struct hangs *hangs, struct error *err)
{
    char *path = folder_path(hangs->findings->runner->output->folder, WAITING_FOLDER);
    struct saved_files saved;
    int result = saved_files_read(path, &saved, err);

    for (size_t i = 0; i < saved.files.count; i++) {
        uint32_t id = saved.files.items[i].id;
        array_push(&hangs->waiting,
                   (struct waiting){.meta = {id, .origin = origin_outside("resume", NULL)}});
        hangs->next_waiting_id = id + 1;
    }
    saved_files_free(&saved);
    free(path);
    return result;
}

#include "compare/trial.h"

#include <cpuid.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/version.h"
#include "compare/plan_text.h"
#include "compare/replay.h"
#include "compare/tree.h"

#define LOOKS_PER_BUDGET 600
#define LEAST_PAUSE_MS 20
#define MOST_PAUSE_MS 5000
#define MEMORY_PAUSE_MS 250
#define GRACE_MS 10000
/* A fuzzer that takes no CPU time for this long is waiting for something that will not come. */
#define STALL_MS 600000
#define LOG_TAIL 600

struct running_trial {
    const struct trial_job *job;
    struct record *record;
    char *out_path, *work_path, *log_path, *suspects_path;
    struct finds finds;
    struct tree tree;
};

static void name_processor(struct record *record)
{
    unsigned brand[13] = {0};

    for (unsigned leaf = 0, *at = brand; leaf < 3; leaf++, at += 4)
        __get_cpuid(0x80000002 + leaf, &at[0], &at[1], &at[2], &at[3]);
    record_set_text(record->processor, plan_text_trim((char *)brand));
}

/* Adds the end of the fuzzer's output as the remedy, without its colours. */
static int quote_log(const struct running_trial *trial, struct error *err)
{
    char tail[LOG_TAIL + 1] = "", *rest = tail;
    FILE *log = fopen(trial->log_path, "re");

    if (log) {
        bool is_cut = fseek(log, -LOG_TAIL, SEEK_END) == 0;
        tail[fread(tail, 1, LOG_TAIL, log)] = '\0';
        fclose(log);
        if (is_cut && strchr(tail, '\n'))
            strsep(&rest, "\n");
    }
    for (char *escape; rest && (escape = strstr(rest, "\033["));) {
        const char *after = escape + 2 + strspn(escape + 2, "0123456789;?");
        after += *after != '\0';
        memmove(escape, after, strlen(after) + 1);
    }
    error_remedy(err, "its output is in %s", trial->log_path);
    while (rest) {
        char *line = text_printable(strsep(&rest, "\n"));
        if (line[0])
            error_remedy(err, "%s\n| %s", err->remedy, line);
        free(line);
    }
    return -1;
}

static int explain_early_end(const struct running_trial *trial, struct error *err)
{
    int status = trial->tree.root_status;

    error_set(err, "the fuzzer ended with %s %d after %.1f of its %g CPU seconds",
              WIFSIGNALED(status) ? "signal" : "exit code",
              WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status),
              (double)trial->tree.cpu_ms / 1000, (double)trial->record->budget_ms / 1000);
    return quote_log(trial, err);
}

static int watch(struct running_trial *trial, struct error *err)
{
    struct tree *tree = &trial->tree;
    uint64_t budget_ms = trial->record->budget_ms, start_us = clock_now_us();
    uint64_t pause_ms = MIN(MAX(budget_ms / LOOKS_PER_BUDGET, LEAST_PAUSE_MS), MOST_PAUSE_MS);
    uint64_t next_memory_ms = 0, worked_ms = 0;

    while (tree->cpu_ms < budget_ms) {
        /* On one core, the time that is left cannot be spent any sooner. */
        usleep((useconds_t)MIN(pause_ms, MAX(budget_ms - tree->cpu_ms, LEAST_PAUSE_MS)) * 1000);
        uint64_t wall_ms = (clock_now_us() - start_us) / 1000, before_ms = tree->cpu_ms;
        bool with_memory = wall_ms >= next_memory_ms;
        bool is_alive = tree_measure(tree, with_memory);
        next_memory_ms = with_memory ? wall_ms + MEMORY_PAUSE_MS : next_memory_ms;
        worked_ms = tree->cpu_ms > before_ms ? wall_ms : worked_ms;
        finds_look(&trial->finds, trial->out_path, MIN(MAX(tree->cpu_ms, 1), budget_ms));
        trial->record->figures[FIGURE_WALL_MS] = wall_ms;
        if (*trial->job->stop)
            return error_set(err, "interrupted");
        if (!is_alive && tree->cpu_ms < budget_ms)
            return explain_early_end(trial, err);
        if (wall_ms - worked_ms > STALL_MS) {
            error_set(err, "the fuzzer has taken no CPU time for %d minutes", STALL_MS / 60000);
            return quote_log(trial, err);
        }
    }
    tree_measure(tree, true);
    return 0;
}

static int fuzz(struct running_trial *trial, struct error *err)
{
    const struct trial_job *job = trial->job;
    uint64_t *figures = trial->record->figures;
    strings command = {0};
    bool failed =
        subject_command(job->program, job->configuration, trial->out_path, &command, err) ||
        tree_start(command.items, trial->work_path, trial->log_path, &trial->tree, err);

    strings_free(&command);
    if (failed)
        return -1;
    failed = watch(trial, err);
    figures[FIGURE_CPU_MS] = trial->tree.cpu_ms;
    figures[FIGURE_PEAK_KB] = trial->tree.peak_kb;
    tree_stop(&trial->tree, GRACE_MS);
    figures[FIGURE_EXIT_CPU_MS] = trial->tree.cpu_ms;
    finds_read_claims(trial->out_path, trial->record);
    if (!failed && trial->finds.n_queued == 0) {
        error_set(err, "the fuzzer left nothing in $OUT/queue or $OUT/*/queue within its budget");
        return quote_log(trial, err);
    }
    return failed ? -1 : 0;
}

static int make_empty(const char *path, struct error *err)
{
    if (file_remove_tree(path) && errno != ENOENT)
        return error_errno(err, "cannot remove %s", path);
    return file_make_dirs(path, err);
}

int trial_perform(const struct trial_job *job, struct record *record, struct error *err)
{
    struct running_trial trial = {job,
                                  record,
                                  .out_path = mem_printf("%s/out", job->folder),
                                  .work_path = mem_printf("%s/work", job->folder),
                                  .log_path = mem_printf("%s/log", job->folder),
                                  .suspects_path = mem_printf("%s/suspects", job->folder)};
    const struct replay_job replay = {job->judge, &job->program->seeds, trial.work_path,
                                      trial.suspects_path, job->stop};
    struct replay_job rehearsal = replay;

    rehearsal.judge = job->program;
    name_processor(record);
    record_set_text(record->version, PTORTOISE_VERSION);
    record->program_hash = job->program->program_hash;
    record->seeds_hash = job->program->seeds_hash;
    bool failed = make_empty(job->folder, err) || make_empty(trial.work_path, err) ||
                  replay_rehearse(&rehearsal, err) || fuzz(&trial, err) ||
                  make_empty(trial.work_path, err) ||
                  replay_judge(&replay, &trial.finds, record, err);
    file_remove_tree(trial.work_path);
    finds_free(&trial.finds);
    free(trial.out_path);
    free(trial.work_path);
    free(trial.log_path);
    free(trial.suspects_path);
    return failed ? -1 : 0;
}

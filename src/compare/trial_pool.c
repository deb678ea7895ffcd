#include "compare/trial_pool.h"

#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/affinity.h"
#include "base/clock.h"
#include "base/file.h"
#include "compare/trial.h"

#define POLL_US 20000

/* A round is the trials of one number on one program, one for each configuration. */
struct turn {
    size_t program, configuration;
    unsigned index;
    bool begins_round;
};

/* Shared with the trial's process, which writes `err`. */
struct slot {
    pid_t pid; /* 0 while it is free */
    struct turn turn;
    struct error err;
};

struct trial_pool {
    const struct plan *plan;
    const struct trial_pool_options *options;
    ARRAY(struct turn) turns;
    struct subject *subjects; /* by program; zeroed if not needed */
    struct slot *slots;
    size_t n_ended, n_failed;
};

/* Each round starts with another configuration, so that none always follows the same one. */
static void list_turns(struct trial_pool *pool, const struct results *results)
{
    const struct plan *plan = pool->plan;
    size_t n_programs = plan->programs.count, n_configurations = plan->configurations.count;

    for (size_t round = 0; round < plan->n_trials * n_programs; round++) {
        struct turn turn = {round % n_programs, .index = (unsigned)(round / n_programs),
                            .begins_round = true};
        for (size_t i = 0; i < n_configurations; i++) {
            turn.configuration = (i + turn.program + turn.index) % n_configurations;
            if (!pool->options->wants_program[turn.program] ||
                !pool->options->wants_configuration[turn.configuration] ||
                results_cell(results, turn.program, turn.configuration)->trials[turn.index])
                continue;
            array_push(&pool->turns, turn);
            turn.begins_round = false;
        }
    }
}

static int find_subject(struct trial_pool *pool, size_t program, struct error *err)
{
    struct subject *subject = &pool->subjects[program];

    return subject->section ? 0 : subject_find(&pool->plan->programs.items[program], subject, err);
}

/* All that can be known beforehand, so that a mistake does not show hours later. */
static int prepare(struct trial_pool *pool, struct error *err)
{
    const struct plan *plan = pool->plan;

    for (size_t i = 0; i < pool->turns.count; i++) {
        struct turn turn = pool->turns.items[i];
        if (find_subject(pool, turn.program, err) ||
            find_subject(pool, plan->programs.items[turn.program].judge, err) ||
            subject_check_fuzzer(&plan->configurations.items[turn.configuration], err))
            return -1;
    }
    return 0;
}

/* Failing a free core, each slot has its own among those that are allowed. */
static int pin(unsigned slot, struct error *err)
{
    cpu_set_t allowed;

    if (affinity_pin_free() >= 0)
        return 0;
    if (sched_getaffinity(0, sizeof(allowed), &allowed))
        return error_errno(err, "cannot tell which cores may be used");
    int cpu = 0;
    for (unsigned skip = slot % (unsigned)CPU_COUNT(&allowed);; cpu++)
        if (CPU_ISSET(cpu, &allowed) && skip-- == 0)
            return affinity_pin(cpu, err);
}

static char *path_of(const struct trial_pool *pool, const char *kind, struct turn turn)
{
    char *name = results_trial_name(pool->plan, turn.program, turn.configuration, turn.index);
    char *path = mem_printf("%s/%s/%s", pool->options->folder, kind, name);

    free(name);
    return path;
}

static int perform(const struct trial_pool *pool, unsigned slot, struct error *err)
{
    const struct plan *plan = pool->plan;
    struct turn turn = pool->slots[slot].turn;
    const struct section *program = &plan->programs.items[turn.program];
    char *folder = path_of(pool, "trials", turn), *path = path_of(pool, RECORDS_FOLDER, turn);
    const struct trial_job job = {&pool->subjects[turn.program], &pool->subjects[program->judge],
                                  &plan->configurations.items[turn.configuration], folder,
                                  pool->options->stop};
    struct record record = {.number = turn.index + 1,
                            .budget_ms = plan->budget_ms,
                            .fingerprint =
                                plan_fingerprint(plan, turn.program, turn.configuration)};

    record_set_text(record.program, program->name);
    record_set_text(record.configuration, job.configuration->name);
    bool failed =
        pin(slot, err) || trial_perform(&job, &record, err) || record_write(&record, path, err);
    if (!failed && pool->options->discards_folders)
        file_remove_tree(folder);
    record_free(&record);
    free(path);
    free(folder);
    return failed ? -1 : 0;
}

static int start(struct trial_pool *pool, unsigned index, struct turn turn, struct error *err)
{
    struct slot *slot = &pool->slots[index];

    *slot = (struct slot){.turn = turn};
    error_set(&slot->err, "the process that watched it was killed");
    fflush(NULL);
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(err, "cannot start a process");
    if (pid == 0) {
        /* Out of the terminal's reach: it gets one SIGTERM, and then ends its fuzzer in order. */
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        _exit(perform(pool, index, &slot->err) != 0);
    }
    slot->pid = pid;
    return 0;
}

static void finish(struct trial_pool *pool, struct slot *slot, int status)
{
    char *path = path_of(pool, RECORDS_FOLDER, slot->turn);
    struct record record = {0};
    bool failed = status != 0 || record_read(path, &record, &slot->err);

    slot->pid = 0;
    if (!failed || !*pool->options->stop) {
        pool->n_failed += failed;
        pool->options->ended(file_name(path), pool->turns.count - ++pool->n_ended,
                             failed ? NULL : &record, &slot->err);
    }
    record_free(&record);
    free(path);
}

static int run_turns(struct trial_pool *pool, struct error *err)
{
    const struct trial_pool_options *options = pool->options;
    uint64_t start_us = clock_now_us();
    size_t next = 0, end = pool->turns.count;
    bool failed = false, has_told = false;

    for (bool is_busy = true; is_busy; usleep(POLL_US)) {
        bool stops = *options->stop;
        bool is_late =
            options->last_start_ms && clock_now_us() - start_us > options->last_start_ms * 1000;
        is_busy = false;
        for (unsigned i = 0; i < options->n_jobs; i++) {
            struct slot *slot = &pool->slots[i];
            int status;
            if (slot->pid && waitpid(slot->pid, &status, WNOHANG) == slot->pid)
                finish(pool, slot, status);
            if (slot->pid && stops && !has_told)
                kill(slot->pid, SIGTERM);
            if (stops || failed ||
                (next > 0 && next < end && is_late && pool->turns.items[next].begins_round))
                end = next;
            if (!slot->pid && next < end)
                failed = start(pool, i, pool->turns.items[next++], err);
            is_busy |= slot->pid != 0;
        }
        has_told = stops;
    }
    return failed ? -1 : 0;
}

int trial_pool_run(const struct results *results, const struct trial_pool_options *options,
                   size_t *n_failed, struct error *err)
{
    struct trial_pool pool = {results->plan, .options = options};
    size_t n_programs = results->plan->programs.count, size = options->n_jobs * sizeof(struct slot);

    pool.slots = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (pool.slots == MAP_FAILED)
        return error_errno(err, "cannot share memory with the trials");
    pool.subjects = mem_alloc(n_programs, sizeof(struct subject));
    list_turns(&pool, results);
    int result = prepare(&pool, err);
    if (result == 0 && pool.turns.count > 0) {
        options->planned(pool.turns.count, results->plan->budget_ms, options->n_jobs);
        result = run_turns(&pool, err);
    }
    *n_failed = pool.n_failed;
    for (size_t i = 0; i < n_programs; i++)
        subject_free(&pool.subjects[i]);
    free(pool.subjects);
    array_free(&pool.turns);
    munmap(pool.slots, size);
    return result;
}

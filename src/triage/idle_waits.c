#include "triage/idle_waits.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/hash.h"
#include "target/supervisor.h"
#include "triage/tracee.h"

#define MAX_SEEDS 8
/* So many seeds that exit with 0, or that never come to rest, settle the matter. */
#define DECIDING_SEEDS 2
#define LEAST_BUSY_LIMIT_US 1000000
/* How long a wait must last: beyond an alarm of a second; and with a timeout, for some rounds. */
#define ENDLESS_REST_US 1200000
#define TIMED_REST_US 3000000
/* A wait with a timeout must be seen to come round again, unless it is longer than this. */
#define LONGEST_SLEEP_S 15
/* A timer's round may make a program look busy, but not for so many looks in a row. */
#define MAX_BUSY_LOOKS 5

enum verdict {
    VERDICT_EXITS,
    VERDICT_FAILS, /* with another code than 0, or by a crash */
    VERDICT_HANGS,
    VERDICT_IDLES,
};

struct study {
    struct supervisor supervisor;
    struct tasks tasks;
    struct idle_waits found;
    uint64_t limit_us; /* the user's, or 0 */

    uint64_t place; /* a hash of where the tasks rest; 0 while they do not */
    uint64_t since_us, cpu_ns;
    unsigned n_busy_looks;
    bool is_idle;
};

static uint64_t hash_places(const struct tasks *tasks)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < tasks->sleepers.count; i++) {
        const struct sleeper *sleeper = &tasks->sleepers.items[i];
        if (sleeper->kind == SLEEP_LOCK)
            return 0;
        sum += sleeper->kind == SLEEP_CHILD ? 0 : hash_mix(sleeper->sp ^ hash_mix(sleeper->pc));
    }
    return sum;
}

/* Gives how long the tasks have to stay where they are. */
static uint64_t time_to_trust(const struct study *study)
{
    uint64_t shortest_s = UINT64_MAX;

    for (size_t i = 0; i < study->tasks.sleepers.count; i++)
        shortest_s = MIN(shortest_s, sleeper_limit_s(&study->tasks.sleepers.items[i]));
    if (shortest_s > LONGEST_SLEEP_S)
        return MAX(ENDLESS_REST_US, study->limit_us);
    bool has_come_round = tasks_cpu_ns(&study->tasks) != study->cpu_ns;
    return MAX(has_come_round ? TIMED_REST_US : (LONGEST_SLEEP_S + 1) * UINT64_C(1000000),
               study->limit_us);
}

static void describe(const struct sleeper *sleeper, struct idle_waits *waits)
{
    struct crash *crash = mem_alloc(1, sizeof(*crash));
    struct idle_wait wait = {.call = (uint16_t)sleeper->call};
    struct tracee tracee;

    if (ptrace(PTRACE_SEIZE, sleeper->tid, 0, 0) == 0) {
        ptrace(PTRACE_INTERRUPT, sleeper->tid, 0, 0);
        waitpid(sleeper->tid, NULL, __WALL);
        tracee_open(&tracee, sleeper->tid);
        if (tracee.regs.rsp == sleeper->sp)
            tracee_unwind(&tracee, crash);
        tracee_close(&tracee);
        ptrace(PTRACE_DETACH, sleeper->tid, 0, 0);
    }
    for (size_t i = 1; i < crash->stack.count && i <= IDLE_FRAMES; i++) {
        const struct site *site = &crash->stack.of[i];
        if (!site->is_caller || site->slot > UINT32_MAX)
            break;
        wait.frames[wait.n_frames++] =
            (struct idle_frame){(uint32_t)site->slot, site->vaddr % AGENT_PAGE};
    }
    if (crash->stack.count)
        idle_add(waits, &wait);
    free(crash);
}

/* Keeps the run going while it rests, and ends it once that has lasted. */
static int look(struct wait *wait, struct error *err)
{
    struct study *study = wait->context;
    struct tasks *tasks = &study->tasks;
    uint64_t now_us = clock_now_us();

    (void)err;
    if (!tasks_are_asleep(
            tasks, (struct task_scope){.supervisor = study->supervisor.channel.supervisor})) {
        study->place = ++study->n_busy_looks < MAX_BUSY_LOOKS ? study->place : 0;
        return 0;
    }
    uint64_t place = input_was_read(&study->supervisor.launch.input) ? hash_places(tasks) : 0;
    study->n_busy_looks = 0;
    if (place != study->place) {
        study->place = place;
        study->since_us = now_us;
        study->cpu_ns = tasks_cpu_ns(tasks);
    }
    if (!place)
        return 0;
    uint64_t trusted_us = study->since_us + time_to_trust(study);
    study->is_idle = now_us >= trusted_us || idle_has_all(&study->found, tasks);
    for (size_t i = 0; now_us >= trusted_us && i < tasks->sleepers.count; i++)
        if (tasks->sleepers.items[i].kind != SLEEP_CHILD)
            describe(&tasks->sleepers.items[i], &study->found);
    /* A program that keeps moving between its waits gets twice the longest of them in all. */
    uint64_t most_us = 2 * (LONGEST_SLEEP_S + 1) * UINT64_C(1000000) + study->limit_us;
    wait->limit_us =
        study->is_idle
            ? 0
            : MAX(wait->limit_us, MIN(now_us - wait->start_us + LEAST_BUSY_LIMIT_US, most_us));
    return 0;
}

static enum observer_result pass_over(const struct observation *observation, pid_t tid, int status)
{
    (void)observation, (void)tid, (void)status;
    return OBSERVER_GOES_ON;
}

static enum verdict try_input(struct study *study, struct bytes input)
{
    static const struct observer unseen = {.handle = pass_over};
    struct supervisor *supervisor = &study->supervisor;
    struct wait wait = {.limit_us = study->limit_us ? study->limit_us : LEAST_BUSY_LIMIT_US,
                        .serve = look,
                        .context = study};
    struct error ignored;

    study->place = study->n_busy_looks = 0;
    study->is_idle = false;
    if (supervisor_feed(supervisor, input, true, &ignored) ||
        !supervisor_prepare(supervisor, &ignored))
        return VERDICT_FAILS;
    enum wait_result result =
        supervisor_observe(supervisor, &unseen, (struct launch_mode){0}, &wait, &ignored);
    if (study->is_idle || wait.came_to_rest)
        return VERDICT_IDLES;
    if (result == WAIT_DONE)
        return supervisor->news->root_status == 0 ? VERDICT_EXITS : VERDICT_FAILS;
    return result == WAIT_FAILED ? VERDICT_FAILS : VERDICT_HANGS;
}

static struct study *begin(const struct target *target, unsigned timeout_ms)
{
    struct study *study = mem_alloc(1, sizeof(*study));

    study->supervisor.launch = (struct launch){*target, .notes_reads = true};
    study->found = target->idle;
    study->limit_us = timeout_ms * UINT64_C(1000);
    return study;
}

static bool conclude(struct study *study, bool is_idle, struct target *target)
{
    bool has_learnt = is_idle && study->found.count > target->idle.count;

    if (has_learnt)
        target->idle = study->found;
    supervisor_close(&study->supervisor);
    tasks_free(&study->tasks);
    free(study);
    return has_learnt;
}

static bool has_own_ending(const struct target *target)
{
    return target->call || target->socket;
}

bool idle_waits_learn(struct target *target, const strings *seed_paths, unsigned timeout_ms)
{
    unsigned counts[VERDICT_IDLES + 1] = {0};

    if (has_own_ending(target))
        return false;
    struct study *study = begin(target, timeout_ms);
    for (size_t i = 0, n_tried = 0;
         i < seed_paths->count && n_tried < MAX_SEEDS &&
         MAX(counts[VERDICT_EXITS], counts[VERDICT_HANGS]) < counts[VERDICT_IDLES] + DECIDING_SEEDS;
         i++) {
        struct bytes seed = {0};
        struct error unreadable;
        if (file_read_start(seed_paths->items[i], MAX_INPUT_SIZE, &seed, &unreadable) == 0 &&
            seed.size) {
            counts[try_input(study, seed)]++;
            n_tried++;
        }
        free(seed.data);
    }
    return conclude(study, counts[VERDICT_IDLES] > counts[VERDICT_EXITS], target);
}

bool idle_waits_learn_beside(struct target *target, const struct bytes *input, unsigned timeout_ms)
{
    if (has_own_ending(target))
        return false;
    struct study *study = begin(target, timeout_ms);
    enum verdict verdict = try_input(study, (struct bytes){0});
    if (verdict == VERDICT_FAILS && input)
        verdict = try_input(study, *input);
    return conclude(study, verdict == VERDICT_IDLES, target);
}

#include "trace/probe/probe.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "trace/probe/follow.h"

#define GRACE_PER_HIT_US 1000
#define MAX_POINTS 100000
#define MAX_READINGS 50000

struct prober {
    struct backend backend;
    struct tracer_options options;
    struct tracer *tracer;
    const struct probe_plan *plan;
    struct follower *follower; /* NULL until the run is attached to */
    uint32_t n_hits;           /* that have had their grace */
};

/* Copies the plan to where the supervisor can read it: behind the follower. Says whether it fits.
 */
static bool share_plan(struct follower *follower, const struct probe_plan *plan)
{
    struct probe_plan *copy = &follower->plan;

    *follower = (struct follower){.plan = *plan};
    copy->n_points = MIN(plan->n_points, MAX_POINTS);
    copy->max_readings = MIN(plan->max_readings, MAX_READINGS);
    const char **paths = (const char **)(follower + 1);
    struct probe_point *points = (struct probe_point *)(paths + plan->n_paths);
    follower->readings = (struct probe_reading *)(points + copy->n_points);
    char *text = (char *)(follower->readings + copy->n_points + copy->max_readings);

    copy->paths = paths;
    copy->points = memcpy(points, plan->points, copy->n_points * sizeof(*points));
    for (size_t i = 0; i < plan->n_paths; i++) {
        if (text + PATH_MAX > (char *)follower + OBSERVER_STATE_SIZE)
            return false;
        paths[i] = plan->paths[i] ? text : NULL;
        text = stpcpy(text, plan->paths[i] ? plan->paths[i] : "") + 1;
    }
    return true;
}

static int attach(struct backend *backend, pid_t pid, struct error *err)
{
    struct prober *prober = (struct prober *)backend;
    struct supervisor *supervisor = tracer_supervisor(prober->tracer);
    struct follower *follower = supervisor_prepare(supervisor, err);

    if (!follower)
        return -1;
    if (!share_plan(follower, prober->plan))
        return error_set(err, "the target has too many modules to be probed");
    input_identify(&supervisor->launch.input, follower->input_ids);
    if (supervisor_attach(supervisor, &follow_observer, pid, err))
        return -1;
    prober->follower = follower;
    prober->n_hits = 0;
    return 0;
}

static int allow_for_hits(struct backend *backend, struct error *err)
{
    struct prober *prober = (struct prober *)backend;
    uint32_t n_hits = prober->follower ? prober->follower->n_hits : prober->n_hits;

    (void)err;
    backend->grace_us += (n_hits - prober->n_hits) * (uint64_t)GRACE_PER_HIT_US;
    prober->n_hits = n_hits;
    return 0;
}

/* The next process's injection takes the follower's place. */
static void forget_follower(struct backend *backend, struct agent_boot *boot)
{
    (void)boot;
    ((struct prober *)backend)->follower = NULL;
}

struct prober *prober_create(const struct tracer_options *options)
{
    static const struct backend_ops ops = {
        .adopt = forget_follower, .attach = attach, .serve = allow_for_hits};
    struct prober *prober = mem_alloc(1, sizeof(*prober));

    prober->backend.ops = &ops;
    prober->options = (struct tracer_options){
        .target = options->target,
        .kind = TRACER_NONE,
        .exec_mode = options->exec_mode == EXEC_SPAWN ? EXEC_SPAWN : EXEC_AUTO,
        .observing = &prober->backend,
        .for_campaign = true,
    };
    return prober;
}

void prober_close(struct prober *prober)
{
    if (prober)
        tracer_close(prober->tracer);
    free(prober);
}

int probe_run(struct prober *prober, const struct probe_plan *plan, struct bytes input,
              struct probe_log *log, struct error *err)
{
    struct execution run = {0};

    log->readings.count = 0;
    log->timed_out = false;
    prober->plan = plan;
    prober->follower = NULL;
    if (!prober->tracer && tracer_open(&prober->options, &prober->tracer, err))
        return -1;
    int failed = tracer_run_fresh(prober->tracer, input, plan->timeout_ms, &run, err);
    const struct follower *follower = prober->follower;
    if (!follower)
        return failed;
    log->timed_out = !failed && run.ending.outcome == OUTCOME_TIMED_OUT;
    log->readings.count = follower->n_readings;
    memcpy(array_reserve(&log->readings, log->readings.count), follower->readings,
           log->readings.count * sizeof(*follower->readings));
    errno = follower->breakpoints.failure;
    if (!errno)
        return log->readings.count ? 0 : failed;
    error_errno(err, "cannot set breakpoints in the target");
    return error_remedy(err, "the target must be readable, and must let itself be debugged");
}

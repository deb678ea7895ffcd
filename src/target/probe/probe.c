#include "target/probe/probe.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "target/probe/follow.h"
#include "target/resident.h"

#define MAX_RENEWALS 4
#define MAX_POINTS 100000
#define MAX_READINGS 50000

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
        if (text + PATH_MAX > (char *)follower + PROBE_STATE_SIZE)
            return false;
        paths[i] = plan->paths[i] ? text : NULL;
        text = stpcpy(text, plan->paths[i] ? plan->paths[i] : "") + 1;
    }
    return true;
}

struct renewal {
    const struct follower *follower;
    uint32_t hits_before;
    unsigned count;
};

static int renew_if_busy(struct wait *wait, struct error *err)
{
    struct renewal *renewal = wait->context;

    (void)err;
    /* A little early, so that the limit cannot pass between this look and the supervisor's. */
    if (clock_now_us() - wait->start_us + RESIDENT_INTERVAL_US >= wait->limit_us &&
        renewal->count < MAX_RENEWALS && renewal->follower->n_hits != renewal->hits_before) {
        renewal->hits_before = renewal->follower->n_hits;
        renewal->count++;
        wait->start_us = clock_now_us();
    }
    return 0;
}

int probe_run(struct supervisor *supervisor, const struct probe_plan *plan, struct bytes input,
              struct probe_log *log, struct error *err)
{
    struct follower *follower =
        supervisor_feed(supervisor, input, true, err) ? NULL : supervisor_prepare(supervisor, err);

    log->readings.count = 0;
    log->timed_out = false;
    if (!follower)
        return -1;
    if (!share_plan(follower, plan))
        return error_set(err, "the target has too many modules to be probed");
    input_identify(&supervisor->launch.input, follower->input_ids);
    struct wait wait = {.limit_us = plan->timeout_ms * UINT64_C(1000),
                        .serve = renew_if_busy,
                        .context = &(struct renewal){.follower = follower}};
    enum wait_result result = supervisor_observe(
        supervisor, &follow_observer, (struct launch_mode){.is_under_ptrace = true}, &wait, err);
    if (result == WAIT_FAILED)
        return -1;
    log->timed_out = result != WAIT_DONE;
    log->readings.count = follower->n_readings;
    memcpy(array_reserve(&log->readings, log->readings.count), follower->readings,
           log->readings.count * sizeof(*follower->readings));
    errno = follower->breakpoints.failure;
    if (!errno)
        return 0;
    error_errno(err, "cannot set breakpoints in the target");
    return error_remedy(err, "the target must be readable, and must let itself be debugged");
}

#include "trace/pt/events.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "trace/pt/filters.h"

static int open_all(struct events *events, const struct ring *ring, const char *filters,
                    struct extras extras, struct error *err)
{
    const struct pt_host *host = ring->host;

    events->trace_fd = pmu_open_trace(&host->pmu, events->pid, host->cpu);
    if (events->trace_fd < 0)
        return machine_explain_open(&host->machine, errno, err);
    if (filters_apply(filters, events->trace_fd))
        return error_errno(err, "cannot set Intel PT's address filters");
    if (extras.separator) {
        events->separator_fd = pmu_open_separator(events->pid);
        if (events->separator_fd < 0)
            return machine_explain_open(&host->machine, errno, err);
    }
    if (extras.faults) {
        events->faults_fd = pmu_open_faults(events->pid, host->cpu);
        if (events->faults_fd < 0)
            return machine_explain_open(&host->machine, errno, err);
    }
    if (ioctl(events->trace_fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ||
        (extras.faults && ioctl(events->faults_fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd)))
        return error_errno(err, "cannot send Intel PT's packets to our buffer");
    return 0;
}

int events_open(struct events *events, pid_t pid, const struct ring *ring, const char *filters,
                struct extras extras, struct error *err)
{
    *events = (struct events){pid, -1, -1, -1};
    if (open_all(events, ring, filters, extras, err) == 0)
        return 0;
    events_close(events);
    return -1;
}

void events_close(struct events *events)
{
    const int fds[] = {events->trace_fd, events->separator_fd, events->faults_fd};

    for (size_t i = 0; events->pid && i < COUNT_OF(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    *events = (struct events){0};
}

int events_enable(const struct events *events, struct error *err)
{
    if ((events->faults_fd >= 0 && ioctl(events->faults_fd, PERF_EVENT_IOC_ENABLE, 0)) ||
        ioctl(events->trace_fd, PERF_EVENT_IOC_ENABLE, 0))
        return error_errno(err, "cannot start tracing with Intel PT");
    return 0;
}

void events_disable(const struct events *events)
{
    ioctl(events->trace_fd, PERF_EVENT_IOC_DISABLE, 0);
    if (events->faults_fd >= 0)
        ioctl(events->faults_fd, PERF_EVENT_IOC_DISABLE, 0);
}

bool events_missed_time(const struct events *events)
{
    struct {
        uint64_t value, enabled_ns, running_ns;
    } times;

    return read(events->trace_fd, &times, sizeof(times)) == sizeof(times) &&
           times.running_ns < times.enabled_ns;
}

/* Which of the host's regions this process has mapped right now, and so may run. */
#include "agent/core/sys.h"
#include "agent/soft/runtime.h"

#define MAX_LIVE 2048
#define MAX_REPROTECTED 64

struct range {
    uint64_t start, end;
};

struct live_region {
    struct range range;
    uint64_t alias;
    uint32_t id;
};

/* Read by translated code on every indirect branch. */
uint64_t region_keys[REGION_COUNT];

static struct {
    _Atomic bool locked;
    uint32_t epoch;
    unsigned n_live, n_reprotected;
    struct range reprotected[MAX_REPROTECTED];
    struct live_region live[MAX_LIVE];
} process;

void regions_lock(void)
{
    while (__atomic_test_and_set((void *)&process.locked, __ATOMIC_ACQUIRE))
        sys(__NR_sched_yield);
}

void regions_unlock(void)
{
    process.locked = false;
}

static bool holds(struct range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

static const struct live_region *find(uint64_t pc)
{
    for (unsigned i = 0; i < process.n_live; i++)
        if (holds(process.live[i].range, pc))
            return &process.live[i];
    return 0;
}

static void drop(unsigned index)
{
    region_keys[process.live[index].id] = 0;
    process.live[index] = process.live[--process.n_live];
}

static void describe_protection(struct request *request)
{
    request->start = 0;
    request->end = UINT64_MAX;
    request->reprotected = false;
    for (unsigned i = 0; i < process.n_reprotected; i++) {
        struct range range = process.reprotected[i];
        if (holds(range, request->pc)) {
            request->start = range.start;
            request->end = range.end;
            request->reprotected = true;
            return;
        }
        if (range.end <= request->pc && range.end > request->start)
            request->start = range.end;
        if (range.start > request->pc && range.start < request->end)
            request->end = range.start;
    }
}

void regions_resolve(struct thread *thread, enum request_kind kind, uint64_t pc)
{
    struct request *request = &thread->request;

    regions_lock();
    const struct live_region *known = find(pc);
    request->pc = pc;
    request->region = known ? known->id : REGION_UNKNOWN;
    request->maps_epoch = process.epoch;
    describe_protection(request);
    runtime_ask(thread, kind);

    if (!known && request->region > REGION_GENERATED && request->region < REGION_COUNT) {
        if (process.n_live == MAX_LIVE)
            drop(0); /* it is asked for again when it is needed */
        process.live[process.n_live++] =
            (struct live_region){{request->start, request->end}, request->alias, request->region};
        region_keys[request->region] = region_key(request->start);
    }
    regions_unlock();
}

uint64_t regions_alias(uint64_t pc)
{
    regions_lock();
    const struct live_region *region = find(pc);
    uint64_t alias = region ? region->alias : 0;
    regions_unlock();
    return alias;
}

static uint64_t gap_between(struct range a, struct range b)
{
    return a.end < b.start ? b.start - a.end : b.end < a.start ? a.start - b.end : 0;
}

/* Joining ranges is always safe: code in them is merely checked each time it runs. */
static void note_reprotected(struct range added)
{
    struct range *nearest = process.reprotected;

    for (unsigned i = 1; i < process.n_reprotected; i++)
        if (gap_between(process.reprotected[i], added) < gap_between(*nearest, added))
            nearest = &process.reprotected[i];
    if (process.n_reprotected == 0 ||
        (process.n_reprotected < MAX_REPROTECTED && gap_between(*nearest, added) > 0)) {
        process.reprotected[process.n_reprotected++] = added;
        return;
    }
    if (added.start < nearest->start)
        nearest->start = added.start;
    if (added.end > nearest->end)
        nearest->end = added.end;
}

void regions_changed(uint64_t start, uint64_t size, bool executable)
{
    struct range changed = {start, start + PAGE_UP(size)};

    regions_lock();
    process.epoch++;
    for (unsigned i = process.n_live; i-- > 0;)
        if (process.live[i].range.start < changed.end && changed.start < process.live[i].range.end)
            drop(i);
    for (unsigned i = process.n_reprotected; i-- > 0;)
        if (process.reprotected[i].start >= changed.start &&
            process.reprotected[i].end <= changed.end)
            process.reprotected[i] = process.reprotected[--process.n_reprotected];
    if (executable)
        note_reprotected(changed);
    regions_unlock();
}

/* Answers the requests of the target's threads, and gathers their packets after a run. */
#include "trace/soft/soft.h"

#include "base/clock.h"
#include "target/inject.h"
#include "trace/soft/slots.h"
#include "trace/soft/stubs.h"
#include "trace/soft/translate.h"

/* On a busy machine, handing over to us and back takes longer than translating. */
#define GRACE_PER_BLOCK_US 200
#define EXEC_TIMEOUT_US 10000000

struct soft_backend {
    struct backend base;
    struct supervisor *supervisor;
    struct code_cache cache;
    struct regions regions;
    struct slots slots;
    uint64_t stop_pc; /* stays out of links and tables, so that the next process stops there too */
    bool full;        /* some code ran natively, for lack of room */
    bool was_cleared; /* and nothing has run from the new cache yet */
    struct packet_stream streams[SLOT_COUNT];
    int32_t tids[SLOT_COUNT];
};

static struct soft_backend *soft_of(struct backend *backend)
{
    return (struct soft_backend *)backend;
}

static void describe_files(const struct soft_backend *soft, struct agent_boot *boot)
{
    boot->flags |= AGENT_TRANSLATES;
    boot->slot_tier = soft->slots.tier;
    channel_name_file(&soft->supervisor->channel, &soft->cache.file, boot->paths[FILE_CACHE]);
    channel_name_file(&soft->supervisor->channel, &soft->slots.file, boot->paths[FILE_SLOTS]);
}

static void soft_adopt(struct backend *backend, struct agent_boot *boot)
{
    struct soft_backend *soft = soft_of(backend);

    soft->stop_pc = 0;
    soft->was_cleared = soft->full;
    if (soft->full) {
        cache_empty(&soft->cache);
        regions_clear(&soft->regions);
        soft->full = false;
    }
    slots_discard(&soft->slots);
    regions_forget_maps(&soft->regions);
    describe_files(soft, boot);
}

/* Drops what the loader and the libraries' constructors wrote. */
static int soft_loaded(struct backend *backend, pid_t pid, struct error *err)
{
    struct soft_backend *soft = soft_of(backend);

    (void)pid, (void)err;
    slots_collect(&soft->slots, 0, &soft->streams[0]);
    return 0;
}

static void soft_reset(struct backend *backend)
{
    struct soft_backend *soft = soft_of(backend);

    soft->supervisor->channel.run->last_trace_size = (uint32_t)soft->slots.sizes[0];
    slots_clear(&soft->slots);
    regions_forget_maps(&soft->regions);
}

static void answer(struct request *request)
{
    request->pending = 0;
    shared_word_wake(&request->pending);
}

static void find_code(struct soft_backend *soft, struct request *request)
{
    const struct request asked = *request;
    struct code_region region;

    if (!soft->stop_pc)
        soft->stop_pc = asked.stop_pc;
    request->code = 0;
    request->region = REGION_UNKNOWN;
    enum region_result found = regions_find(&soft->regions, &asked, &region);
    soft->full |= found == REGION_NO_ROOM || !cache_has_room(&soft->cache);
    if (found != REGION_FOUND || soft->full)
        return;
    request->region = region.id;
    request->start = region.start;
    request->end = region.end;
    request->alias = region.alias;
    request->traced = region.traced;
    if (asked.kind == REQUEST_REGION)
        return;

    struct code_source source = {asked.tid, &region, soft->stop_pc};
    uint32_t before = soft->cache.code.at;
    bool needs_stub = asked.kind == REQUEST_LOOKUP && asked.pc != soft->stop_pc;
    uint32_t code = needs_stub
                        ? stubs_add(&soft->cache, &source, asked.pc, asked.table % TABLE_COUNT)
                        : translate(&soft->cache, &source, asked.pc).code;
    if (!code)
        return;
    request->code = cache_address(code);
    if (soft->cache.code.at != before && region.id != REGION_GENERATED)
        soft->base.grace_us += GRACE_PER_BLOCK_US;
}

static bool is_injected(const struct supervisor *supervisor)
{
    return !supervisor->news->is_observing;
}

/* The new program gets an agent of its own, and goes on in the slot of the thread that called. */
static int follow_exec(struct soft_backend *soft, uint32_t slot, struct error *err)
{
    struct thread *thread = slots_thread(&soft->slots, slot);
    struct injection *injection = inject_prepare(soft->supervisor, err);

    if (!injection)
        return -1;
    injection->boot.flags = AGENT_MID_RUN;
    injection->boot.slot = slot;
    injection->pid = thread->request.pid;
    injection->mask = thread->mask;
    describe_files(soft, &injection->boot);
    thread->request.code =
        supervisor_attach(soft->supervisor, &inject_observer, thread->request.tid, err) == 0;
    answer(&thread->request);
    struct wait wait = {clock_now_us(), EXEC_TIMEOUT_US, .is_done = is_injected};
    regions_forget_maps(&soft->regions);
    return supervisor_wait(soft->supervisor, &wait, err) == WAIT_FAILED ? -1 : 0;
}

static uint32_t slots_in_use(const struct soft_backend *soft)
{
    uint32_t used = soft->supervisor->channel.run->slots_used;

    return used == 0 ? 1 : MIN(used, slot_count(soft->slots.tier));
}

static int soft_serve(struct backend *backend, struct error *err)
{
    struct soft_backend *soft = soft_of(backend);

    for (uint32_t slot = 0, used = slots_in_use(soft); slot < used; slot++) {
        struct request *request = &slots_thread(&soft->slots, slot)->request;
        if (!request->pending)
            continue;
        if (request->kind != REQUEST_EXEC) {
            find_code(soft, request);
            answer(request);
        } else if (follow_exec(soft, slot, err)) {
            return -1;
        }
    }
    return 0;
}

static int soft_collect(struct backend *backend, struct execution *out, struct error *err)
{
    struct soft_backend *soft = soft_of(backend);
    const struct layout *layout = regions_layout(&soft->regions);
    bool whole = true;

    (void)err;
    out->streams = soft->streams;
    out->stream_tids = soft->tids;
    out->n_streams = 0;
    for (uint32_t slot = 0, used = slots_in_use(soft); slot < used; slot++) {
        struct packet_stream *stream = &soft->streams[out->n_streams];
        whole &= slots_collect(&soft->slots, slot, stream);
        /* With SIGSEGV blocked, the end of the buffer kills the thread. That is no crash of its. */
        if (stream->size == slots_cut_size(&soft->slots, slot) &&
            !slots_thread(&soft->slots, slot)->overrun && out->ending.outcome == OUTCOME_CRASHED)
            out->ending = (struct ending){OUTCOME_TIMED_OUT, .time_us = out->ending.time_us};
        stream->layout = layout;
        soft->tids[out->n_streams] = slot ? slots_thread(&soft->slots, slot)->request.tid : 0;
        out->n_streams += stream->size > 0;
    }
    out->why_truncated = !whole && soft->slots.tier < SLOT_COUNT * SLOT_MOST_SIZE
                             ? "a thread's trace outgrew its share of `ulimit -v` or `ulimit -f`"
                         : !whole     ? "a thread's trace is longer than 255 MiB"
                         : soft->full ? "the translator's cache is full"
                                      : NULL;
    out->truncated = out->why_truncated;
    out->worth_repeating = soft->full && !soft->was_cleared;
    out->needs_restart = soft->full;
    soft->was_cleared = false;
    return 0;
}

static void soft_destroy(struct backend *backend)
{
    struct soft_backend *soft = soft_of(backend);

    cache_close(&soft->cache);
    slots_close(&soft->slots);
    regions_clear(&soft->regions);
    free(soft);
}

int soft_backend_create(const struct selection *selection, struct supervisor *supervisor,
                        struct backend **out, struct error *err)
{
    static const struct backend_ops ops = {
        .adopt = soft_adopt,
        .loaded = soft_loaded,
        .reset = soft_reset,
        .serve = soft_serve,
        .collect = soft_collect,
        .destroy = soft_destroy,
    };
    struct soft_backend *soft = mem_alloc(1, sizeof(*soft));

    soft->base.ops = &ops;
    soft->supervisor = supervisor;
    soft->regions.selection = selection;
    soft->regions.launch = &supervisor->launch;
    if (cache_open(&soft->cache, err) || slots_open(&soft->slots, err)) {
        soft_destroy(&soft->base);
        return -1;
    }
    soft->base.reserved_bytes = CACHE_SIZE + soft->slots.file.size;
    supervisor->files[0] = soft->cache.file.fd;
    supervisor->files[1] = soft->slots.file.fd;
    *out = &soft->base;
    return 0;
}

/*
 * One ring, owned by a disabled event on ourselves, and a new event for every process that writes
 * into it. A new event starts with a PSB and carries nothing over from a run that went wrong. A
 * process that serves run after run keeps its event for as long as all goes well.
 *
 * The tracer starts with the cheapest set-up and learns from the runs what else the target needs.
 * A run that needed more than it had is reported as truncated and worth repeating.
 */
#include "trace/pt/pt.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "trace/pt/events.h"
#include "trace/pt/filters.h"
#include "trace/pt/strands.h"
#include "trace/pt/stretch.h"

/* Small enough that some dozens of fuzzers fit into the default limit on locked memory. */
#define FIRST_SIZES ((struct ring_sizes){.packets = 1 << 20, .records = 64 << 10})
#define MOST_SIZES ((struct ring_sizes){.packets = CAPTURE_LIMIT, .records = 16 << 20})
#define GROWTH 4
/* A move to another CPU takes a new ring, which costs about a millisecond for every 4 MiB. */
#define STAY_US 1000000
#define STAY_BYTES ((size_t)4 << 20)

struct pt_backend {
    struct backend base;
    struct pt_host host;
    struct ring ring;
    struct ring_sizes most; /* lowered when the kernel grants less than we ask */
    uint64_t moved_us;      /* when the ring came to its CPU */

    struct catalogue catalogue;
    struct process_space at_entry;
    struct process_space filtered; /* at_entry and the libraries that earlier runs loaded later */
    struct layout plan;            /* the filters and the CPU; no mappings */
    char *filters;                 /* those of the plan, for the kernel */
    struct extras extras;
    bool widened_last_run, unfiltered;
    bool marks_exec;      /* one range is spent on that */
    bool filters_by_file; /* this kernel takes no others */

    struct events events;
    bool continued;            /* the events have traced an earlier run */
    pid_t survivor;            /* the process that outlived the last run, or 0 */
    struct process_space left; /* its code */
    struct capture capture;
    byte_array last_packets, spare_packets;
    struct timeline timeline;
    struct strands strands;
    ARRAY(struct packet_stream) streams;
    ARRAY(int32_t) tids; /* of the streams, if they were parted by thread */
};

static struct pt_backend *pt_of(struct backend *backend)
{
    return (struct pt_backend *)backend;
}

static void swap(byte_array *a, byte_array *b)
{
    byte_array was_a = *a;

    *a = *b;
    *b = was_a;
}

/* An event that is inherited must name one CPU, and sees nothing of a task that is on another. */
static int pin(pid_t pid, int cpu, struct error *err)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    if (sched_setaffinity(pid, sizeof(one), &one))
        return error_errno(err, "cannot pin a process to CPU %d", cpu);
    return 0;
}

static void plan_filters(struct pt_backend *pt)
{
    unsigned n_ranges = pt->unfiltered ? 0 : pt->host.pmu.n_filters - pt->marks_exec;

    free(pt->filters);
    if (pt->filters_by_file) {
        pt->filters = filters_plan_by_file(&pt->plan, &pt->at_entry, &pt->catalogue.maps, n_ranges);
    } else {
        filters_plan(&pt->plan, &pt->filtered, n_ranges);
        pt->filters = filters_by_address(&pt->plan, pt->marks_exec);
    }
    events_close(&pt->events);
}

static int pt_loaded(struct backend *backend, pid_t pid, struct error *err)
{
    struct pt_backend *pt = pt_of(backend);
    const struct layout *before = catalogue_layout(&pt->catalogue, &pt->at_entry, &pt->plan);

    events_close(&pt->events);
    pt->survivor = 0;
    if (space_read(&pt->at_entry, &pt->catalogue, pid, err))
        return -1;
    /* What was learnt about late libraries holds only while the addresses stay the same. */
    if (catalogue_layout(&pt->catalogue, &pt->at_entry, &pt->plan) != before) {
        space_copy(&pt->filtered, &pt->at_entry);
        plan_filters(pt);
    }
    return 0;
}

/*
 * If we are not pinned, the scheduler moves us off a CPU that another fuzzer's target needs too.
 * Ours must be pinned, so it follows us from time to time.
 */
static int follow_scheduler(struct pt_backend *pt, struct error *err)
{
    struct ring_sizes sizes = pt->ring.aux ? pt->ring.sizes : FIRST_SIZES;
    int cpu = sched_getcpu();

    if (pt->ring.aux && (cpu == pt->host.cpu || clock_now_us() - pt->moved_us <
                                                    STAY_US * MAX(sizes.packets / STAY_BYTES, 1)))
        return 0;
    events_close(&pt->events);
    ring_close(&pt->ring);
    pt->host.cpu = cpu;
    pt->moved_us = clock_now_us();
    return ring_open(&pt->ring, &pt->host, sizes, err);
}

static int pt_attach(struct backend *backend, pid_t pid, struct error *err)
{
    struct pt_backend *pt = pt_of(backend);

    if (pid != pt->survivor) {
        events_close(&pt->events);
        pt->left.mappings.count = 0;
        pt->survivor = 0;
    }
    catalogue_trim(&pt->catalogue,
                   (const struct process_space *[]){&pt->at_entry, &pt->filtered, &pt->left, NULL});
    if (follow_scheduler(pt, err))
        return -1;
    pt->continued = pt->events.pid;
    if (pt->continued)
        swap(&pt->last_packets, &pt->capture.packets);
    else if (pin(pid, pt->host.cpu, err) ||
             events_open(&pt->events, pid, &pt->ring, pt->filters, pt->extras, err))
        return -1;
    ring_restart(&pt->ring, &pt->capture);
    pt->capture.exec_ends_chunk = pt->marks_exec && pt->filters;
    return events_enable(&pt->events, err);
}

static int pt_serve(struct backend *backend, struct error *err)
{
    struct pt_backend *pt = pt_of(backend);

    (void)err;
    if (pt->events.pid)
        ring_drain(&pt->ring, &pt->capture);
    return 0;
}

/* Says whether a ring is now larger. One that cannot be opened again is left to the next run. */
static bool grow_ring(struct pt_backend *pt, bool packets, bool records)
{
    struct ring_sizes before = pt->ring.sizes, wanted = before;
    struct error ignored;

    if (packets)
        wanted.packets = MIN(before.packets * GROWTH, pt->most.packets);
    if (records)
        wanted.records = MIN(before.records * GROWTH, pt->most.records);
    if (wanted.packets <= before.packets && wanted.records <= before.records)
        return false;
    ring_close(&pt->ring);
    if (ring_open(&pt->ring, &pt->host, wanted, &ignored))
        return false;

    struct ring_sizes now = pt->ring.sizes;
    if (now.packets < wanted.packets)
        pt->most.packets = now.packets;
    if (now.records < wanted.records)
        pt->most.records = now.records;
    return now.packets > before.packets || now.records > before.records;
}

/* Says whether the filters left out traced code that the run loaded. The next run's will not. */
static bool widen_filters(struct pt_backend *pt)
{
    /* While no traced module is known there are no filters, and all code costs its packets. */
    bool first_module = false, missed = false;

    for (size_t i = 0; i < pt->timeline.late_code.count; i++) {
        const struct code_mapping *mapping = &pt->timeline.late_code.items[i];
        /* A filter by file moves to the file's newest mapping. */
        missed |= mapping->traced && (pt->filters_by_file ? pt->plan.n_filters > 0
                                                          : !filters_cover(&pt->plan, mapping));
        first_module |= mapping->traced && !pt->plan.n_filters && pt->host.pmu.n_filters &&
                        !pt->unfiltered && !pt->filters_by_file;
    }
    for (size_t i = 0; (missed || first_module) && i < pt->timeline.late_code.count; i++)
        filters_widen(&pt->filtered, pt->timeline.late_code.items[i]);
    /* Twice in a row means that the library lands somewhere else each time. */
    pt->unfiltered |= missed && (pt->widened_last_run || pt->filters_by_file);
    pt->widened_last_run = missed;
    if (missed || first_module)
        plan_filters(pt);
    return missed;
}

/* Says whether the next run is set up differently, in a way that this one would have needed. */
static bool learn(struct pt_backend *pt)
{
    const struct timeline *timeline = &pt->timeline;
    bool lacks_dates = !pt->extras.faults && (timeline->code_replaced ||
                                              (timeline->executed && !pt->capture.exec_ends_chunk));
    bool changed = widen_filters(pt);

    if (timeline->several_tasks && !pt->extras.separator)
        changed = pt->extras.separator = true;
    if (!lacks_dates)
        return changed;
    pt->marks_exec = !timeline->code_replaced && pt->plan.n_filters > 0 &&
                     pt->host.pmu.n_filters > 1 && !pt->filters_by_file;
    /* Faults date a change of code only if every one of them shows in the packets. */
    if (!pt->marks_exec)
        pt->extras.faults = pt->unfiltered = true;
    plan_filters(pt);
    return true;
}

static void add_stream(struct pt_backend *pt, const uint8_t *packets, size_t size, era_id era)
{
    const struct layout *layout =
        catalogue_layout(&pt->catalogue, &pt->timeline.eras.items[era], &pt->plan);

    array_push(&pt->streams, (struct packet_stream){packets, size, layout});
}

static void make_streams(struct pt_backend *pt)
{
    const struct timeline *timeline = &pt->timeline;
    const uint8_t *packets = pt->capture.packets.items;
    size_t size =
        MIN(pt->capture.packets.count, timeline->truncated ? timeline->truncated_at : SIZE_MAX);
    bool has_generated = false;

    for (size_t i = 0; i < timeline->eras.count; i++)
        has_generated |= filters_admit_generated(&pt->plan, &timeline->eras.items[i]);
    pt->streams.count = pt->tids.count = 0;
    if (size == 0 || timeline->chunks.count == 0 ||
        (!timeline->several_tasks && !timeline->code_replaced && !timeline->executed &&
         !has_generated)) {
        add_stream(pt, packets, size, 0);
        return;
    }
    strands_part(&pt->strands, packets, size, timeline, has_generated);
    for (size_t i = 0; i < pt->strands.list.count; i++) {
        const struct strand *strand = &pt->strands.list.items[i];
        add_stream(pt, strand->packets.items, strand->packets.count, strand->era);
        array_push(&pt->tids, (int32_t)strand->tid);
    }
}

/* Gives the packets of a later run their own start. Says whether yet another run can follow. */
static bool complete_packets(struct pt_backend *pt)
{
    struct capture *capture = &pt->capture;

    if (!pt->continued || capture->packets.count == 0)
        return capture->packets.count > 0;
    bool has_ip = stretch_continue(&pt->spare_packets, &pt->last_packets, &capture->packets);
    capture->first_offset -= pt->spare_packets.count - capture->packets.count;
    swap(&pt->spare_packets, &capture->packets);
    return has_ip;
}

static const char *why_lost(const struct pt_backend *pt, bool full, bool missed_time)
{
    if (pt->timeline.vmx)
        return "this CPU cannot use Intel PT while a virtual machine runs";
    if (pt->capture.too_long)
        return "the trace is longer than 256 MiB";
    if (full)
        return "Intel PT's buffer filled; `ulimit -l` limits its size";
    if (missed_time)
        return "the target moved itself to a CPU on which Intel PT does not follow it";
    if (pt->capture.packets.count == 0)
        return "Intel PT wrote no packets";
    return NULL;
}

static int pt_collect(struct backend *backend, struct execution *out, struct error *err)
{
    struct pt_backend *pt = pt_of(backend);
    const struct timeline *timeline = &pt->timeline;
    pid_t pid = pt->events.pid;
    bool missed_time = false;

    (void)err;
    if (pid) {
        events_disable(&pt->events);
        missed_time = events_missed_time(&pt->events);
        ring_drain(&pt->ring, &pt->capture);
    } else { /* the process died before we could attach */
        pt->continued = false;
        capture_clear(&pt->capture);
    }
    bool can_continue = complete_packets(pt);
    timeline_read(&pt->timeline, &pt->capture, pid, pt->survivor ? &pt->left : &pt->at_entry,
                  &pt->catalogue);
    make_streams(pt);
    pt->survivor = timeline->root_ended ? 0 : pid;
    if (pt->survivor)
        space_copy(&pt->left, timeline_last_space(timeline, pid));

    bool packets_lost = timeline->truncated || pt->capture.packets_full;
    bool records_lost = timeline->records_lost || pt->capture.records_full;
    bool learnt = learn(pt) || (pt->continued && pt->capture.packets.count == 0);
    const char *why = why_lost(pt, packets_lost || records_lost, missed_time);
    if (!why && learnt)
        why = "the target loaded code or started tasks that the tracer was not set up for";
    /* After a full buffer the kernel disables an event, at a time of its own choosing. */
    if (why || !pt->survivor || !can_continue || timeline->several_tasks)
        events_close(&pt->events);
    /* No ring is large enough for a hang. */
    bool grown = !pt->capture.too_long && out->ending.outcome != OUTCOME_TIMED_OUT &&
                 grow_ring(pt, packets_lost, records_lost);

    out->streams = pt->streams.items;
    out->n_streams = pt->streams.count;
    out->stream_tids = pt->tids.count ? pt->tids.items : NULL;
    out->worth_repeating = learnt || grown;
    out->loaded_code |= pt->timeline.late_code.count > 0;
    out->why_truncated = why;
    out->truncated = why;
    return 0;
}

static void pt_destroy(struct backend *backend)
{
    struct pt_backend *pt = pt_of(backend);

    if (!pt)
        return;
    events_close(&pt->events);
    ring_close(&pt->ring);
    catalogue_free(&pt->catalogue);
    array_free(&pt->at_entry.mappings);
    array_free(&pt->filtered.mappings);
    array_free(&pt->left.mappings);
    capture_free(&pt->capture);
    array_free(&pt->last_packets);
    array_free(&pt->spare_packets);
    timeline_free(&pt->timeline);
    strands_free(&pt->strands);
    array_free(&pt->streams);
    free(pt->filters);
    array_free(&pt->tids);
    free(pt);
}

/* An event can open and still stay silent, so we trace ourselves for a moment. */
static int try_ring(struct pt_backend *pt, struct error *err)
{
    cpu_set_t allowed;

    /* Kernels before 5.18 or so refuse a user's filter by address. */
    pt->filters_by_file = filters_apply("filter 0x10000/0x1000", pt->ring.fd) != 0;
    if (pt->ring.is_second)
        return 0;
    if (sched_getaffinity(0, sizeof(allowed), &allowed))
        return error_errno(err, "cannot learn which CPUs we may use");
    if (pin(0, pt->host.cpu, err))
        return -1;
    ring_restart(&pt->ring, &pt->capture);
    ioctl(pt->ring.fd, PERF_EVENT_IOC_ENABLE, 0);
    ioctl(pt->ring.fd, PERF_EVENT_IOC_DISABLE, 0);
    sched_setaffinity(0, sizeof(allowed), &allowed);
    ring_drain(&pt->ring, &pt->capture);
    timeline_read(&pt->timeline, &pt->capture, 0, &pt->at_entry, &pt->catalogue);
    if (pt->timeline.vmx || pt->capture.packets.count == 0)
        return machine_explain_silence(pt->timeline.vmx, err);
    return 0;
}

static int set_up(struct pt_backend *pt, struct error *err)
{
    struct pt_machine *machine = &pt->host.machine;

    machine_inspect(machine);
    if (access(PMU_FOLDER, F_OK))
        return machine_explain_no_pmu(machine, err);
    if (machine_is_intel(machine)) {
        pt->plan.cpu_family = machine->family;
        pt->plan.cpu_model = machine->model;
        pt->plan.cpu_stepping = machine->stepping;
    }
    pt->host.cpu = sched_getcpu();
    pt->moved_us = clock_now_us();
    if (pmu_read(PMU_FOLDER, &pt->host.pmu, err) ||
        ring_open(&pt->ring, &pt->host, FIRST_SIZES, err))
        return -1;
    return try_ring(pt, err);
}

int pt_backend_create(const struct selection *selection, const struct launch *launch,
                      struct backend **out, struct error *err)
{
    static const struct backend_ops ops = {
        .loaded = pt_loaded,
        .attach = pt_attach,
        .serve = pt_serve,
        .collect = pt_collect,
        .destroy = pt_destroy,
    };
    struct pt_backend *pt = mem_alloc(1, sizeof(*pt));

    pt->base.ops = &ops;
    pt->catalogue.selection = selection;
    pt->catalogue.launch = launch;
    pt->most = MOST_SIZES;
    if (set_up(pt, err)) {
        pt_destroy(&pt->base);
        return -1;
    }
    *out = &pt->base;
    return 0;
}

int pt_probe(size_t wanted_size, struct pt_abilities *out, struct error *err)
{
    static const struct selection any = {0};
    struct backend *backend;

    if (pt_backend_create(&any, NULL, &backend, err))
        return -1;
    struct pt_backend *pt = pt_of(backend);
    pt->most.packets = wanted_size;
    while (pt->ring.sizes.packets < wanted_size && grow_ring(pt, true, false))
        continue;
    *out = (struct pt_abilities){pt->host.cpu, pt->host.pmu.n_filters, pt->filters_by_file,
                                 pt->ring.sizes.packets};
    pt_destroy(backend);
    return 0;
}

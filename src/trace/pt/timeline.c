#include "trace/pt/timeline.h"

#include <string.h>

#include "target/launch.h"
#include "target/sysroot.h"

/* The records that pmu.c asks for, as perf_event.h describes them. */
struct task_id {
    uint32_t pid, tid;
};

union record_body {
    struct {
        uint64_t offset, size, flags;
        struct task_id task;
    } aux;
    struct {
        struct task_id task;
        uint64_t start, size, file_offset; /* the path follows */
    } mmap;
    struct {
        uint32_t pid, parent_pid, tid, parent_tid;
    } fork; /* and exit */
    struct {
        uint64_t ip;
        struct task_id task;
    } sample;
    struct task_id comm;
};

struct reader {
    struct timeline *timeline;
    struct catalogue *catalogue;
    uint32_t root;
    uint64_t first_offset;
    bool exec_ends_chunk;
    /* The process whose era has ended since the last chunk, or 0, and the era that it had then. */
    uint32_t changed_pid;
    era_id era_before_change;
};

static era_id era_of(const struct timeline *timeline, uint32_t pid)
{
    era_id era = map_get(&timeline->era_of_process, pid);

    return era == MAP_NONE ? 0 : era;
}

/* Spaces keep their memory from run to run. */
static struct process_space *add_era(struct timeline *timeline)
{
    array_reserve(&timeline->eras, timeline->eras.count + 1);
    struct process_space *space = &timeline->eras.items[timeline->eras.count++];
    space->mappings.count = 0;
    return space;
}

static void begin_era(struct timeline *timeline, uint32_t pid, era_id copy_of)
{
    map_put(&timeline->era_of_process, pid, (era_id)timeline->eras.count);
    struct process_space *space = add_era(timeline);
    if (copy_of != MAP_NONE)
        space_copy(space, &timeline->eras.items[copy_of]);
}

static void replace_code(struct reader *reader, uint32_t pid, era_id copy_of)
{
    if (reader->changed_pid != pid) {
        reader->changed_pid = pid;
        reader->era_before_change = era_of(reader->timeline, pid);
    }
    begin_era(reader->timeline, pid, copy_of);
}

static void on_exec(struct reader *reader, uint32_t pid)
{
    reader->timeline->executed = true;
    if (reader->exec_ends_chunk)
        begin_era(reader->timeline, pid, MAP_NONE);
    else
        replace_code(reader, pid, MAP_NONE);
}

static void on_aux(struct reader *reader, const union record_body *body)
{
    struct timeline *timeline = reader->timeline;
    uint32_t pid = body->aux.task.pid;

    if (!timeline->truncated && (body->aux.flags & PERF_AUX_FLAG_TRUNCATED)) {
        timeline->truncated = true;
        timeline->truncated_at = body->aux.offset + body->aux.size - reader->first_offset;
    }
    timeline->vmx |= (body->aux.flags & PERF_AUX_FLAG_PARTIAL) != 0;
    array_push(
        &timeline->chunks,
        (struct chunk){
            .end = body->aux.offset + body->aux.size - reader->first_offset,
            .tid = body->aux.task.tid,
            .era = reader->changed_pid == pid ? reader->era_before_change : era_of(timeline, pid),
            .faults_end = timeline->faults.count,
        });
    reader->changed_pid = 0;
}

static void on_mmap(struct reader *reader, const union record_body *body, const char *path)
{
    struct timeline *timeline = reader->timeline;
    uint32_t pid = body->mmap.task.pid;
    /* The kernel names the file as the target sees it. */
    const struct launch *launch = reader->catalogue->launch;
    char *ours = sysroot_outside(launch ? launch->target.sysroot : NULL, path);
    struct code_mapping mapping = catalogue_mapping(reader->catalogue, ours, body->mmap.start,
                                                    body->mmap.size, body->mmap.file_offset);

    free(ours);
    if (space_conflicts(&timeline->eras.items[era_of(timeline, pid)], &mapping)) {
        timeline->code_replaced = true;
        replace_code(reader, pid, era_of(timeline, pid));
    }
    space_add(&timeline->eras.items[era_of(timeline, pid)], mapping);
    array_push(&timeline->late_code, mapping);
}

static void on_record(struct reader *reader, struct perf_event_header header, const uint8_t *bytes)
{
    struct timeline *timeline = reader->timeline;
    size_t size = header.size - sizeof(header);
    union record_body body = {0};

    memcpy(&body, bytes, MIN(size, sizeof(body)));
    switch (header.type) {
    case PERF_RECORD_AUX:
        on_aux(reader, &body);
        break;
    case PERF_RECORD_MMAP:
        if (size > sizeof(body.mmap) &&
            memchr(bytes + sizeof(body.mmap), 0, size - sizeof(body.mmap)))
            on_mmap(reader, &body, (const char *)bytes + sizeof(body.mmap));
        break;
    case PERF_RECORD_COMM:
        if (header.misc & PERF_RECORD_MISC_COMM_EXEC)
            on_exec(reader, body.comm.pid);
        break;
    case PERF_RECORD_FORK:
        timeline->several_tasks = true;
        if (body.fork.pid != body.fork.parent_pid)
            begin_era(timeline, body.fork.pid, era_of(timeline, body.fork.parent_pid));
        break;
    case PERF_RECORD_EXIT:
        timeline->root_ended |= body.fork.tid == reader->root;
        break;
    case PERF_RECORD_SAMPLE:
        array_push(&timeline->faults,
                   (struct page_fault){body.sample.ip, era_of(timeline, body.sample.task.pid)});
        break;
    case PERF_RECORD_LOST:
        timeline->records_lost = true;
        break;
    default:
        break;
    }
}

void timeline_read(struct timeline *timeline, const struct capture *capture, pid_t root,
                   const struct process_space *first, struct catalogue *catalogue)
{
    struct reader reader = {timeline, catalogue, root, .first_offset = capture->first_offset,
                            .exec_ends_chunk = capture->exec_ends_chunk};
    struct perf_event_header header;

    timeline->eras.count = timeline->chunks.count = 0;
    timeline->faults.count = timeline->late_code.count = 0;
    timeline->truncated = timeline->records_lost = timeline->vmx = false;
    timeline->several_tasks = timeline->code_replaced = timeline->executed = timeline->root_ended =
        false;
    map_free(&timeline->era_of_process);
    space_copy(add_era(timeline), first);

    for (size_t at = 0; capture->records.count - at >= sizeof(header); at += header.size) {
        memcpy(&header, capture->records.items + at, sizeof(header));
        if (header.size < sizeof(header) || header.size > capture->records.count - at) {
            timeline->records_lost = true;
            break;
        }
        on_record(&reader, header, capture->records.items + at + sizeof(header));
    }
}

const struct process_space *timeline_last_space(const struct timeline *timeline, pid_t pid)
{
    return &timeline->eras.items[era_of(timeline, (uint32_t)pid)];
}

void timeline_free(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->eras.capacity; i++)
        array_free(&timeline->eras.items[i].mappings);
    array_free(&timeline->eras);
    array_free(&timeline->chunks);
    array_free(&timeline->faults);
    array_free(&timeline->late_code);
    map_free(&timeline->era_of_process);
}

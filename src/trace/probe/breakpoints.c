#include "trace/probe/breakpoints.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>

#include "target/remote.h"

#define INT3 0xcc
#define CODE_PAGE 4096

void breakpoints_init(struct breakpoints *breakpoints, const struct probe_plan *plan)
{
    *breakpoints =
        (struct breakpoints){plan, .each = mem_alloc(plan->n_points, sizeof(struct breakpoint))};
}

void breakpoints_free(struct breakpoints *breakpoints)
{
    proc_maps_free(&breakpoints->maps);
    free(breakpoints->each);
}

static bool write_byte(pid_t tid, uint64_t address, uint8_t byte)
{
    long word = ptrace(PTRACE_PEEKTEXT, tid, address & ~7ULL, 0);

    ((uint8_t *)&word)[address % 8] = byte;
    return ptrace(PTRACE_POKETEXT, tid, address & ~7ULL, word) == 0;
}

/* The first point at or after a place. */
static uint32_t first_from(const struct probe_plan *plan, uint32_t module, uint64_t file_offset)
{
    size_t low = 0, high = plan->n_points;

    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct probe_point *point = &plan->points[middle];
        if (point->module < module || (point->module == module && point->file_offset < file_offset))
            low = middle + 1;
        else
            high = middle;
    }
    return (uint32_t)low;
}

/* The points from `first` up to `end` lie in the page at `address`. */
static void plant_page(struct breakpoints *breakpoints, pid_t tid, uint64_t address, uint32_t first,
                       uint32_t end)
{
    uint64_t code[CODE_PAGE / 8];

    errno = 0;
    bool works = remote_read(tid, address, code, sizeof(code)) == sizeof(code);
    for (uint32_t i = first; i < end && works; i++) {
        struct breakpoint *breakpoint = &breakpoints->each[i];
        size_t offset = breakpoints->plan->points[i].file_offset % CODE_PAGE;
        uint8_t *byte = (uint8_t *)code + offset;
        if (breakpoint->spent || *byte == INT3)
            continue;
        breakpoint->original = *byte;
        *byte = INT3;
        works = ptrace(PTRACE_POKETEXT, tid, address + (offset & ~7U), code[offset / 8]) == 0;
        breakpoint->planted |= works;
        breakpoints->any_planted |= works;
    }
    /* Once it has worked, a failure means that the task is dying or has unmapped the code. */
    if (!works && !breakpoints->any_planted && (errno == EPERM || errno == EIO))
        breakpoints->failure = errno;
}

static void plant_range(struct breakpoints *breakpoints, pid_t tid, const struct placement *range)
{
    const struct probe_plan *plan = breakpoints->plan;
    uint32_t end = first_from(plan, range->module, range->file_offset + range->end - range->start);

    for (uint32_t first = first_from(plan, range->module, range->file_offset); first < end;) {
        uint64_t page = plan->points[first].file_offset / CODE_PAGE * CODE_PAGE;
        uint32_t next = first_from(plan, range->module, page + CODE_PAGE);
        plant_page(breakpoints, tid, range->start + page - range->file_offset, first, next);
        first = next;
    }
}

void breakpoints_plant(struct breakpoints *breakpoints, pid_t tid, struct placements *placements)
{
    const struct probe_plan *plan = breakpoints->plan;

    if (!proc_maps_read(tid, &breakpoints->maps))
        return;
    placements->ranges.count = 0;
    placements->complete = true;
    for (uint32_t module = 0; module < plan->n_paths; module++) {
        size_t before = placements->ranges.count;
        if (!plan->paths[module])
            continue;
        for (size_t i = 0; i < breakpoints->maps.mappings.count; i++) {
            const struct proc_mapping *mapping = &breakpoints->maps.mappings.items[i];
            /* An int3 in a shared mapping would end up in the file. */
            if (mapping->shared || !(mapping->protection & PROT_EXEC) ||
                strcmp(mapping->path, plan->paths[module]) != 0)
                continue;
            struct placement range = {mapping->start, mapping->end, mapping->file_offset, module};
            array_push(&placements->ranges, range);
            plant_range(breakpoints, tid, &range);
        }
        placements->complete &= placements->ranges.count > before;
    }
}

uint32_t breakpoints_find(const struct breakpoints *breakpoints,
                          const struct placements *placements, uint64_t address)
{
    const struct probe_plan *plan = breakpoints->plan;

    for (size_t i = 0; i < placements->ranges.count; i++) {
        const struct placement *range = &placements->ranges.items[i];
        if (address < range->start || address >= range->end)
            continue;
        uint64_t file_offset = address - range->start + range->file_offset;
        uint32_t point = first_from(plan, range->module, file_offset);
        if (point < first_from(plan, range->module, file_offset + 1) &&
            breakpoints->each[point].planted)
            return point;
    }
    return NO_POINT;
}

void breakpoints_lift(struct breakpoints *breakpoints, pid_t tid, uint32_t point, uint64_t address)
{
    if (!write_byte(tid, address, breakpoints->each[point].original) && remote_is_closed(tid))
        breakpoints->failure = EPERM;
}

void breakpoints_restore(const struct breakpoints *breakpoints, pid_t tid, uint32_t point,
                         uint64_t address)
{
    if (!breakpoints->each[point].spent)
        write_byte(tid, address, INT3);
}

#include "trace/pt/filters.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* At exec the kernel restarts an event that has any filter by file. This one lets nothing in. */
#define EXEC_MARK ",filter 0/1@/proc/self/exe"

struct range {
    uint64_t start, end;
    uint64_t code_below; /* untraced bytes between the previous range and this one */
};

static bool cheaper_to_join(const struct range *a, const struct range *b)
{
    if (a->code_below != b->code_below)
        return a->code_below < b->code_below;
    return a->start - a[-1].end < b->start - b[-1].end;
}

void filters_plan(struct layout *layout, const struct process_space *space, unsigned n_ranges)
{
    struct range *ranges = mem_alloc(space->mappings.count + 1, sizeof(*ranges));
    size_t count = 0;

    for (size_t i = 0; n_ranges > 0 && i < space->mappings.count; i++) {
        const struct code_mapping *mapping = &space->mappings.items[i];
        if (mapping->traced) {
            ranges[count].start = mapping->start;
            ranges[count++].end = mapping->end;
        } else {
            ranges[count].code_below += mapping->end - mapping->start;
        }
    }
    for (; count > MAX(n_ranges, 1); count--) {
        size_t best = 1;
        for (size_t i = 2; i < count; i++)
            if (cheaper_to_join(&ranges[i], &ranges[best]))
                best = i;
        ranges[best - 1].end = ranges[best].end;
        memmove(&ranges[best], &ranges[best + 1], (count - best - 1) * sizeof(*ranges));
    }
    layout->n_filters = count;
    for (size_t i = 0; i < count; i++) {
        layout->filters[i].start = ranges[i].start;
        layout->filters[i].end = ranges[i].end;
    }
    free(ranges);
}

bool filters_cover(const struct layout *layout, const struct code_mapping *mapping)
{
    for (size_t i = 0; i < layout->n_filters; i++)
        if (layout->filters[i].start <= mapping->start && mapping->end <= layout->filters[i].end)
            return true;
    return layout->n_filters == 0;
}

bool filters_admit_generated(const struct layout *layout, const struct process_space *space)
{
    for (size_t i = 0; i < space->mappings.count; i++) {
        const struct code_mapping *mapping = &space->mappings.items[i];
        bool admitted = layout->n_filters == 0;
        for (size_t k = 0; k < layout->n_filters; k++)
            admitted |=
                layout->filters[k].start < mapping->end && mapping->start < layout->filters[k].end;
        if (admitted && mapping_is_generated(mapping))
            return true;
    }
    return false;
}

void filters_widen(struct process_space *space, struct code_mapping mapping)
{
    for (size_t i = 0; i < space->mappings.count; i++) {
        const struct code_mapping *old = &space->mappings.items[i];
        if (!old->traced || old->end <= mapping.start || mapping.end <= old->start)
            continue;
        if (!mapping.traced)
            return;
        mapping.file_offset -= mapping.start - MIN(mapping.start, old->start);
        mapping.start = MIN(mapping.start, old->start);
        mapping.end = MAX(mapping.end, old->end);
    }
    space_add(space, mapping);
}

char *filters_by_address(const struct layout *layout, bool marks_exec)
{
    char text[MAX_HARDWARE_FILTERS * 48 + sizeof(EXEC_MARK)];
    size_t length = 0;

    if (layout->n_filters == 0)
        return NULL;
    for (size_t i = 0; i < layout->n_filters; i++)
        length += (size_t)snprintf(
            text + length, sizeof(text) - length, "%sfilter 0x%" PRIx64 "/0x%" PRIx64, i ? "," : "",
            layout->filters[i].start, layout->filters[i].end - layout->filters[i].start);
    return mem_printf("%s%s", text, marks_exec ? EXEC_MARK : "");
}

/*
 * The kernel looks the path up here, and takes that file's first mapping that so much as touches
 * the range. The mapping before the code ends where the code begins, so the range begins a byte
 * later.
 */
static bool can_name_by_file(const struct proc_maps *maps, const struct proc_mapping *code)
{
    struct stat st;

    if (strpbrk(code->path, " ,\n") || stat(code->path, &st) || st.st_ino != code->inode ||
        st.st_dev != makedev(code->device >> 32, (uint32_t)code->device))
        return false;
    for (const struct proc_mapping *other = maps->mappings.items; other < code; other++)
        if (other->inode == code->inode && other->device == code->device &&
            other->file_offset + (other->end - other->start) > code->file_offset)
            return false;
    return true;
}

char *filters_plan_by_file(struct layout *layout, const struct process_space *space,
                           const struct proc_maps *maps, unsigned n_ranges)
{
    char *text = NULL;

    layout->n_filters = 0;
    for (size_t i = 0; i < space->mappings.count; i++) {
        if (!space->mappings.items[i].traced)
            continue;
        const struct proc_mapping *code = proc_maps_find(maps, space->mappings.items[i].start);
        if (layout->n_filters == n_ranges || !code || !can_name_by_file(maps, code)) {
            layout->n_filters = 0;
            free(text);
            return NULL;
        }
        char *longer = mem_printf("%s%sfilter 0x%" PRIx64 "/0x%" PRIx64 "@%s", text ? text : "",
                                  text ? "," : "", code->file_offset + 1,
                                  code->end - code->start - 1, code->path);
        free(text);
        text = longer;
        layout->filters[layout->n_filters].start = code->start + 1;
        layout->filters[layout->n_filters++].end = code->end;
    }
    return text;
}

int filters_apply(const char *text, int event_fd)
{
    return text ? ioctl(event_fd, PERF_EVENT_IOC_SET_FILTER, text) : 0;
}

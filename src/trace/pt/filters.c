#include "trace/pt/filters.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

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

/*
 * By address, never by file: the kernel takes a file's first mapping that touches the range,
 * executable or not, and cannot parse a path that holds a blank or a comma.
 */
int filters_apply(const struct layout *layout, int event_fd)
{
    char text[MAX_HARDWARE_FILTERS * 48];
    size_t length = 0;

    if (layout->n_filters == 0)
        return 0;
    for (size_t i = 0; i < layout->n_filters; i++)
        length += (size_t)snprintf(
            text + length, sizeof(text) - length, "%sfilter 0x%" PRIx64 "/0x%" PRIx64, i ? "," : "",
            layout->filters[i].start, layout->filters[i].end - layout->filters[i].start);
    return ioctl(event_fd, PERF_EVENT_IOC_SET_FILTER, text);
}

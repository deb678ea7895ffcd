#include "run/edge_lines.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

struct line {
    const char *module[2];
    uint64_t vaddr[2], count;
};

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;

    for (int end = 0; end < 2; end++) {
        int order = strcmp(a->module[end], b->module[end]);
        if (order)
            return order;
        if (a->vaddr[end] != b->vaddr[end])
            return a->vaddr[end] < b->vaddr[end] ? -1 : 1;
    }
    return 0;
}

static char *join(struct line *lines, size_t count, size_t *n_lines)
{
    size_t room = 1, used = 0;

    for (size_t i = 0; i < count; i++)
        room += strlen(lines[i].module[0]) + strlen(lines[i].module[1]) + 64;
    char *text = mem_alloc(room, 1);
    *n_lines = 0;
    for (struct line *line = lines; line < lines + count; line++) {
        if (line + 1 < lines + count && compare_lines(line, line + 1) == 0) {
            line[1].count += line->count; /* files of one name */
            continue;
        }
        used += (size_t)snprintf(text + used, room - used,
                                 "%s+0x%" PRIx64 " %s+0x%" PRIx64 " %" PRIu64 "\n", line->module[0],
                                 line->vaddr[0], line->module[1], line->vaddr[1], line->count);
        ++*n_lines;
    }
    return text;
}

char *edge_lines(const struct edge_table *table, const struct hits *hits, size_t *n_lines)
{
    size_t n_modules = edge_table_module_count(table), count = 0;
    char **names = mem_alloc(n_modules + 1, sizeof(char *));
    struct line *lines = mem_alloc(hits->n_touched + 1, sizeof(*lines));

    for (module_id module = 0; module < n_modules; module++)
        names[module] = text_printable(file_name(image_path(edge_table_image(table, module))));
    for (size_t i = 0; i < hits->n_touched; i++) {
        const struct edge *edge = edge_table_get(table, hits->touched[i]);
        if (edge->src_module != MODULE_UNTRACED)
            lines[count++] = (struct line){{names[edge->src_module], names[edge->dst_module]},
                                           {edge->src_vaddr, edge->dst_vaddr},
                                           hits->count[hits->touched[i]]};
    }
    qsort(lines, count, sizeof(*lines), compare_lines);
    char *text = join(lines, count, n_lines);
    for (module_id module = 0; module < n_modules; module++)
        free(names[module]);
    free(names);
    free(lines);
    return text;
}

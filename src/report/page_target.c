/* How near the queue has come to each instance's --target. */
#include <string.h>

#include "report/html.h"
#include "report/page.h"

#define MOST_INPUTS 50

bool page_has_target(const struct history *history)
{
    for (size_t i = 0; i < history->n_ours; i++)
        if (history->instances.items[i].manifest.focus)
            return true;
    return false;
}

static bool is_named_earlier(const struct history *history, size_t index)
{
    const char *place = history->instances.items[index].manifest.focus;

    for (size_t i = 0; i < index; i++) {
        const char *other = history->instances.items[i].manifest.focus;
        if (other && strcmp(other, place) == 0)
            return true;
    }
    return false;
}

static int by_nearness(const void *left, const void *right)
{
    const struct approach *a = left, *b = right;

    if (a->distance != b->distance)
        return compare_u64(a->distance, b->distance);
    return a->witness.size != b->witness.size ? compare_u64(a->witness.size, b->witness.size)
                                              : strcmp(a->witness.file, b->witness.file);
}

static void put_place(FILE *out, const char *place, const struct block_coverage *blocks)
{
    ARRAY(struct approach) found = {0};
    size_t n_nearest = 0;

    for (size_t i = 0; i < blocks->approaches.count; i++)
        if (strcmp(blocks->approaches.items[i].place, place) == 0)
            array_push(&found, blocks->approaches.items[i]);
    if (!found.count) {
        html_printf(out, "<p>No way from the queue to <code>%s</code> is known yet.</p>\n", place);
        return;
    }
    sort_array(&found, by_nearness);
    while (n_nearest < found.count && found.items[n_nearest].distance == found.items[0].distance)
        n_nearest++;
    if (found.items[0].distance)
        html_printf(out, "<p><code>%s</code> is not reached. Steps left: %u.", place,
                    found.items[0].distance);
    else
        html_printf(out, "<p><code>%s</code> is reached.", place);
    html_printf(out, " Inputs that get so far: %s. These are the smallest.</p>\n",
                label_count(n_nearest).text);
    html_begin_table(out, TABLE_LONG, "Input|>Bytes");
    for (size_t i = 0; i < MIN(n_nearest, MOST_INPUTS); i++) {
        const struct witness *witness = &found.items[i].witness;
        html_printf(out, "<tr><td><code>%s/queue/%s</code></td>", witness->instance, witness->file);
        html_count_cell(out, witness->size);
        fputs("</tr>\n", out);
    }
    html_end_table(out);
    array_free(&found);
}

void page_target(FILE *out, const struct history *history, const struct block_coverage *blocks)
{
    fputs("<section id=\"target\">\n<h2>Target</h2>\n<p class=\"soft\">"
          "A step is a branch or a call on the shortest way that the graph shows.</p>\n",
          out);
    for (size_t i = 0; i < history->n_ours; i++)
        if (history->instances.items[i].manifest.focus && !is_named_earlier(history, i))
            put_place(out, history->instances.items[i].manifest.focus, blocks);
    fputs("</section>\n", out);
}

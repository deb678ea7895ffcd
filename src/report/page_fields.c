/* The program's checks, and the fields that have been learnt in the inputs. */
#include <string.h>

#include "layout/checksum.h"
#include "report/html.h"
#include "report/page.h"
#include "store/layouts.h"

/* The earliest entries are the seeds, which the user knows. */
#define MOST_ENTRIES 4
/* Fewer say nothing of how often a check fails. */
#define LEAST_SAMPLES 20

static void add_check(stored_checks *all, const struct stored_check *check)
{
    for (size_t i = 0; i < all->count; i++) {
        struct stored_check *same = &all->items[i];
        if (same->key != check->key)
            continue;
        same->n_sampled += check->n_sampled;
        same->n_rejected += check->n_rejected;
        if (!same->algorithm[0])
            memcpy(same->algorithm, check->algorithm, sizeof(same->algorithm));
        return;
    }
    array_push(all, *check);
}

static bool rejects_most(const struct stored_check *check)
{
    return check->n_sampled >= LEAST_SAMPLES && check->n_rejected > check->n_sampled / 2;
}

/* One that is neither mended nor in the way was a false lead. */
static stored_checks gather_checks(const struct history *history)
{
    stored_checks each = {0}, all = {0};
    size_t kept = 0;

    for (size_t i = 0; i < history->n_ours; i++)
        layouts_read_checks(history->instances.items[i].path, &each);
    for (size_t i = 0; i < each.count; i++)
        add_check(&all, &each.items[i]);
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].algorithm[0] || rejects_most(&all.items[i]))
            all.items[kept++] = all.items[i];
    all.count = kept;
    array_free(&each);
    return all;
}

static bool has_layouts(const struct stats *stats)
{
    return stats->most_checksums || stats->most_lengths || stats->most_offsets;
}

bool page_has_fields(const struct history *history)
{
    stored_checks checks = gather_checks(history);
    bool has_checks = checks.count > 0;

    array_free(&checks);
    return has_checks || has_layouts(&history->total);
}

static void put_checks(FILE *out, const stored_checks *checks)
{
    for (const struct stored_check *c = checks->items; c < checks->items + checks->count; c++)
        if (rejects_most(c))
            html_printf(
                out,
                "<p class=\"notice\">The check at <code>0x%lx</code> in <code>%s</code> "
                "still rejects %.0f%% of the mutated inputs. Turn it off, if the program "
                "has an option for that, or satisfy it in the post-process hook of a custom "
                "mutator.</p>\n",
                c->vaddr, c->module, 100.0 * (double)c->n_rejected / (double)c->n_sampled);
    html_begin_table(out, TABLE_PLAIN, "Check|Checksum|>Inputs sampled|>Rejected");
    for (const struct stored_check *c = checks->items; c < checks->items + checks->count; c++) {
        html_printf(out, "<tr><td><code>0x%lx</code> in <code>%s</code></td><td>%s</td>", c->vaddr,
                    c->module, c->algorithm[0] ? c->algorithm : "none found");
        html_count_cell(out, c->n_sampled);
        html_share_cell(out, c->n_rejected, c->n_sampled);
        fputs("</tr>\n", out);
    }
    html_end_table(out);
}

static const char *kind_of(const struct layout_field *field)
{
    switch ((enum layout_role)field->role) {
    case LAYOUT_LENGTH:
        return "length";
    case LAYOUT_OFFSET:
        return "offset";
    case LAYOUT_CHECKSUM:
        return checksums[field->algorithm].name;
    case LAYOUT_OPAQUE:
        break;
    }
    return "checksum, " CHECK_OPAQUE;
}

static void put_field(FILE *out, const char *entry, const struct layout_field *field)
{
    static const char *const encodings[] = {"little-endian", "big-endian",  "octal",
                                            "decimal",       "hexadecimal", "hexadecimal"};

    html_printf(out, "<tr><td><code>%s</code></td><td>%s</td>", entry, kind_of(field));
    html_count_cell(out, field->at);
    html_count_cell(out, field->width);
    html_printf(out, "<td>%s</td>", encodings[field->encoding]);
    if (field->role == LAYOUT_OPAQUE) {
        fputs("<td></td><td></td>", out);
    } else {
        html_count_cell(out, field->start);
        html_count_cell(out, field->end - field->start);
    }
    fputs("</tr>\n", out);
}

static int by_place(const void *left, const void *right)
{
    const struct layout_field *a = left, *b = right;

    return (a->at > b->at) - (a->at < b->at);
}

static void put_layouts(FILE *out, const struct instance *instance)
{
    const struct saved_files *queue = &instance->saved[SAVED_QUEUE];
    struct input_layout layout = {0};

    html_printf(out, "<p class=\"soft\">The fields of the first entries of %s that have any.</p>\n",
                instance->name);
    html_begin_table(out, TABLE_LONG, "Entry|Field|>At|>Bytes|Written as|>Span from|>Span size");
    for (size_t i = 0, n_shown = 0; i < queue->files.count && n_shown < MOST_ENTRIES; i++) {
        const char *name = queue->files.items[i].name;
        layouts_read(instance->path, queue->files.items[i].id, &layout);
        if (!layout.fields.count)
            continue;
        char *entry = mem_printf("%.*s", (int)strcspn(name, ","), name);
        qsort(layout.fields.items, layout.fields.count, sizeof(struct layout_field), by_place);
        for (size_t n = 0; n < layout.fields.count; n++)
            put_field(out, entry, &layout.fields.items[n]);
        free(entry);
        n_shown++;
    }
    html_end_table(out);
    layout_free(&layout);
}

void page_fields(FILE *out, const struct history *history)
{
    stored_checks checks = gather_checks(history);
    size_t first = 0;

    fputs("<section id=\"fields\">\n<h2>Checksums and lengths</h2>\n", out);
    if (checks.count)
        put_checks(out, &checks);
    while (first < history->n_ours && !has_layouts(&history->instances.items[first].stats))
        first++;
    if (first < history->n_ours)
        put_layouts(out, &history->instances.items[first]);
    fputs("</section>\n", out);
    array_free(&checks);
}

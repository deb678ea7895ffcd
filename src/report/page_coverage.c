/* Coverage by file and by function. */
#include "report/html.h"
#include "report/page.h"

/* A browser stays quick with this many rows. */
#define MOST_FUNCTIONS 5000

struct row {
    const struct block_coverage_module *module;
    const struct outline_function *function;
    size_t n_reached;
    struct load missed;
    double rank;
};

typedef ARRAY(struct row) rows;

static void add_rows(rows *all, const struct block_coverage_module *module,
                     const struct load *total)
{
    for (size_t i = 0; i < module->outline->function_count; i++) {
        struct row row = {module, .function = &module->outline->functions[i]};
        for (uint32_t k = 0; k < row.function->block_count; k++) {
            const struct block_coverage_block *block = &module->blocks[row.function->blocks[k]];
            row.n_reached += block->reached;
            if (!block->reached)
                load_add(&row.missed, block->weights);
        }
        row.rank = load_rank(&row.missed, total);
        if (!row.function->is_stub)
            array_push(all, row);
    }
}

/* The functions that were entered come first, each kind by what is left in it. */
static int by_interest(const void *left, const void *right)
{
    const struct row *a = left, *b = right;

    if (!a->n_reached != !b->n_reached)
        return a->n_reached ? -1 : 1;
    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    return compare_u64(a->function->start, b->function->start);
}

static void put_module(FILE *out, const struct block_coverage_module *module,
                       const struct row *first, size_t n_functions)
{
    size_t n_entered = 0;

    for (size_t i = 0; i < n_functions; i++)
        n_entered += first[i].n_reached > 0;
    html_printf(out, "<tr><td><code>%s</code></td>", image_path(module->image));
    html_count_cell(out, n_entered);
    html_count_cell(out, n_functions);
    html_count_cell(out, module->n_reached);
    html_count_cell(out, module->cfg->blocks.count);
    html_share_cell(out, module->n_reached, module->cfg->blocks.count);
    fputs("</tr>\n", out);
}

static void put_function(FILE *out, const struct row *row)
{
    fputs("<tr><td>", out);
    html_function(out, row->function->name);
    html_printf(out, "</td><td><code class=\"soft\">%s+0x%lx</code></td>",
                file_name(image_path(row->module->image)), row->function->start);
    html_count_cell(out, row->n_reached);
    html_count_cell(out, row->function->block_count);
    html_share_cell(out, row->n_reached, row->function->block_count);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        html_count_cell(out, row->missed.of[metric]);
    fputs("</tr>\n", out);
}

void page_coverage(FILE *out, const struct block_coverage *blocks)
{
    struct load total = block_coverage_unreached_load(blocks);
    rows all = {0};

    html_printf(out,
                "<section id=\"coverage\">\n<h2>Coverage</h2>\n<p class=\"soft\">The basic blocks "
                "that the queue reaches, from running it again (different inputs: %s).</p>\n",
                label_count(blocks->n_inputs).text);
    html_begin_table(out, TABLE_PLAIN,
                     "File|>Functions entered|>Functions|>Blocks reached|>Blocks|>Share");
    array_reserve(&all, 1);
    for (size_t i = 0; i < blocks->modules.count; i++) {
        size_t first = all.count;
        add_rows(&all, &blocks->modules.items[i], &total);
        put_module(out, &blocks->modules.items[i], all.items + first, all.count - first);
    }
    html_end_table(out);

    size_t n_shown = MIN(all.count, MOST_FUNCTIONS);
    sort_array(&all, by_interest);
    html_printf(out,
                "<p class=\"soft\">Functions that were entered come first, those with the most "
                "sensitive code left at the top. Showing %s of %s.</p>\n",
                label_count(n_shown).text, label_count(all.count).text);
    html_begin_table(out, TABLE_LONG,
                     "Function|Address|>Reached|>Blocks|>Share|>func left|>loop left|>bb left");
    for (size_t i = 0; i < n_shown; i++)
        put_function(out, &all.items[i]);
    html_end_table(out);
    fputs("</section>\n", out);
    array_free(&all);
}

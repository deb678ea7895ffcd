#include <string.h>

#include "report/hint.h"
#include "report/html.h"
#include "report/page.h"

#define MOST_GATES 100

static void put_place(FILE *out, const struct gate *gate)
{
    const struct outline *outline = gate->module->outline;

    fputs("<td>", out);
    html_function(out, outline->functions[outline_function_of(outline, gate->block)].name);
    html_printf(out, " at <code>0x%lx</code><br><code class=\"soft\">%s</code></td>",
                gate->edge->src, file_name(image_path(gate->module->image)));
}

static void put_need(FILE *out, const struct gate *gate, const struct hint *hint)
{
    const char *way = gate->edge->kind == EDGE_NOT_TAKEN ? "to fall through" : "to jump";

    if (hint->need[0])
        html_printf(out, "<td>%s", hint->need);
    else
        html_printf(out, "<td>%s", way);
    html_printf(out, "<br><code class=\"soft\">%s%s%s</code></td><td><code>%s</code></td>",
                hint->instructions[0], hint->instructions[0][0] ? "; " : "", hint->instructions[1],
                hint->token);
}

static void put_gate(FILE *out, const struct gate *gate, const struct compares *compares)
{
    const struct witness *witness = &gate->module->blocks[gate->block].witness;
    struct hint hint = hint_for(gate, compares);

    fputs("<tr>", out);
    put_place(out, gate);
    put_need(out, gate, &hint);
    fputs("<td>", out);
    html_function(out, gate->module->outline->functions[gate->heaviest_function].name);
    fputs("</td>", out);
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        html_count_cell(out, gate->load.of[metric]);
    html_count_cell(out, gate->n_blocks);
    char *id = mem_printf("%.*s", (int)strcspn(witness->file, ","), witness->file);
    html_printf(
        out,
        "<td title=\"%s/queue/%s\"><code>%s</code><br><code class=\"soft\">%s</code></td></tr>\n",
        witness->instance, witness->file, id, witness->instance);
    free(id);
}

void page_frontier(FILE *out, const struct block_coverage *blocks)
{
    struct compares **compares = mem_alloc(blocks->modules.count, sizeof(struct compares *));
    gates found = frontier_find(blocks);
    size_t n_shown = MIN(found.count, MOST_GATES);

    html_printf(out,
                "<section id=\"frontier\">\n<h2>One branch away</h2>\n<p class=\"soft\">"
                "Branches that the queue reaches but takes only one way, by the sensitive code "
                "behind the other: risky calls (func), loops and memory accesses (bb). Put a token "
                "in a dictionary for <code>-x</code>, or add a seed or an option that leads there. "
                "Showing %s of %s.</p>\n",
                label_count(n_shown).text, label_count(found.count).text);
    html_begin_table(out, TABLE_LONG,
                     "Branch|Needs|Token|Leads mostly to|>func|>loop|>bb|>Blocks|Reached by");
    for (size_t i = 0; i < n_shown; i++) {
        const struct gate *gate = &found.items[i];
        struct compares **of_module = &compares[gate->module - blocks->modules.items];
        if (!*of_module)
            *of_module = compares_find(gate->module->cfg);
        put_gate(out, gate, *of_module);
    }
    html_end_table(out);
    fputs("</section>\n", out);
    for (size_t i = 0; i < blocks->modules.count; i++)
        compares_free(compares[i]);
    free(compares);
    array_free(&found);
}

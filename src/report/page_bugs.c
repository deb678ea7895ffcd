#include "report/html.h"
#include "report/lineage.h"
#include "report/page.h"

/* `ptortoise triage` lists all. */
#define MOST_CARDS 200
#define MOST_FILES 20

static void put_favour(FILE *out, unsigned favour)
{
    static const char *const names[] = {"func", "loop", "bb", "cover"};

    for (unsigned bit = 0; bit < COUNT_OF(names); bit++)
        if (favour >> bit & 1)
            html_printf(out, "<span class=\"tag %s\">%s</span> ", names[bit], names[bit]);
    if (!favour)
        fputs("<span class=\"soft\">not favoured</span>", out);
}

static void put_ancestor(FILE *out, const struct ancestor *ancestor, bool names_instance)
{
    const struct input_meta *meta = ancestor->meta;
    const struct origin *origin = &meta->origin;

    html_printf(out, "<li><b>%s%s%s %u</b><br><span class=\"soft\">%s %s%sat %s</span><br>",
                names_instance ? ancestor->instance->name : "", names_instance ? " " : "",
                ancestor->kind == SAVED_CRASHES ? "crash" : "entry", meta->id, origin->op,
                origin->source ? file_name(origin->source) : "", origin->source ? " " : "",
                label_duration((double)meta->time_ms / 1000).text);
    if (ancestor->was_fuzzed)
        put_favour(out, ancestor->favour);
    else if (ancestor->kind == SAVED_CRASHES)
        html_printf(out, "<span class=\"soft\">signal %u</span>", (unsigned)meta->signal);
    else
        fputs("<span class=\"soft\">unchanged</span>", out);
    fputs("</li>\n", out);
}

static void put_lineage(FILE *out, const struct history *history, const struct instance *instance,
                        uint32_t crash_id)
{
    lineage chain = lineage_of(history, instance, crash_id);

    if (chain.count > 0) {
        fputs("<h4>Ancestors, and what favoured each when it was fuzzed</h4>\n"
              "<ol class=\"lineage\">\n",
              out);
        for (size_t i = 0; i < chain.count; i++)
            put_ancestor(out, &chain.items[i], history->n_ours > 1);
        fputs("</ol>\n", out);
    }
    array_free(&chain);
}

static void put_stack(FILE *out, const char *title, const struct bug_stack *stack)
{
    if (stack->frames.count == 0)
        return;
    html_printf(out, "<h4>%s</h4>\n<pre>", title);
    for (size_t i = 0; i < stack->frames.count; i++)
        html_printf(out, "#%zu %s\n", i, stack->frames.items[i].text);
    fputs("</pre>\n", out);
}

static void put_places(FILE *out, const struct bug *bug)
{
    if (bug->places.count < 2)
        return;
    fputs("<h4>The instructions that make this access</h4>\n<pre>", out);
    for (size_t i = 0; i < bug->places.count; i++)
        html_printf(out, "%s\n", bug->places.items[i].frame.text);
    fputs("</pre>\n", out);
}

static void put_details(FILE *out, const struct bug *bug)
{
    if (bug->branches.count > 0) {
        fputs("<details><summary>The last branches</summary><pre>", out);
        for (size_t i = 0; i < bug->branches.count; i++) {
            const struct bug_branch *branch = &bug->branches.items[i];
            html_printf(out, "%s %s &rarr; %s\n", branch->kind, branch->from.text, branch->to.text);
        }
        fputs("</pre></details>\n", out);
    }
    html_printf(out, "<details><summary>Inputs (%zu), smallest first</summary><pre>",
                bug->inputs.count);
    for (size_t i = 0; i < MIN(bug->inputs.count, MOST_FILES); i++)
        html_printf(out, "%s (%s bytes)\n", bug->inputs.items[i].path,
                    label_count(bug->inputs.items[i].size).text);
    fputs(bug->inputs.count > MOST_FILES ? "&hellip;</pre></details>\n" : "</pre></details>\n",
          out);
}

static void put_bug(FILE *out, const struct history *history, const struct bug *bug,
                    struct first_find first)
{
    html_printf(out, "<div class=\"card\" id=\"bug-%s\">\n<h3><b>%s</b> %s</h3>\n<p>%s", bug->id,
                bug->kind, bug->place.text ? bug->place.text : "", bug->summary);
    if (bug->instruction)
        html_printf(out, ": <code>%s</code>", bug->instruction);
    html_printf(out, "<br>Severity <b>%s</b>: %s", severity_name(bug->rating.severity),
                bug->rating.reason);
    html_printf(out, "<br><span class=\"soft\">id %s &middot; fingerprint %s", bug->id,
                hash_text(bug->fingerprints.chief).text);
    if (bug->n_tries > 1)
        html_printf(out, " &middot; reproduced in %u of %u runs%s", bug->n_reproduced, bug->n_tries,
                    bug->needs_guard ? " under the heap guard" : "");
    if (first.meta)
        html_printf(out, " &middot; first seen at %s",
                    label_duration((double)first.meta->time_ms / 1000).text);
    fputs("</span></p>\n", out);
    put_places(out, bug);
    put_stack(out, "Stack", &bug->stack);
    put_stack(out, "Allocated at", &bug->allocated_at);
    put_stack(out, "Freed at", &bug->freed_at);
    html_printf(out, "<h4>To see it again, and in gdb</h4>\n<pre>%s</pre>\n<pre>%s</pre>\n",
                bug->command, bug->gdb_command);
    if (first.meta)
        put_lineage(out, history, first.instance, first.meta->id);
    put_details(out, bug);
    fputs("</div>\n", out);
}

static void put_files(FILE *out, const char *what, const strings *paths)
{
    if (paths->count == 0)
        return;
    html_printf(out, "<details><summary>Files that %s (%zu)</summary><pre>", what, paths->count);
    for (size_t i = 0; i < paths->count; i++)
        html_printf(out, "%s\n", paths->items[i]);
    fputs("</pre></details>\n", out);
}

static void put_bugs(FILE *out, const struct history *history,
                     const struct first_finds *first_finds)
{
    const struct triage *triage = &first_finds->triage;

    for (size_t i = 0; i < MIN(triage->bugs.count, MOST_CARDS); i++)
        put_bug(out, history, &triage->bugs.items[i], first_finds->first[i]);
    if (triage->bugs.count > MOST_CARDS)
        html_printf(out, "<p>And %zu more, which <code>ptortoise triage</code> lists.</p>\n",
                    triage->bugs.count - MOST_CARDS);
    put_files(out, "did not crash again", &triage->unreproduced);
    put_files(out, "timed out", &triage->timed_out);
    put_files(out, "ran out of memory", &triage->out_of_memory);
}

static void put_hangs(FILE *out, const struct history *history, const struct triage *triage)
{
    if (triage->hangs.count > 0)
        fputs("<h2>Hangs and memory blow-ups</h2>\n", out);
    for (size_t i = 0; i < MIN(triage->hangs.count, MOST_CARDS); i++)
        put_bug(out, history, &triage->hangs.items[i], (struct first_find){0});
    put_files(out, "were saved as hangs, and end when given more time", &triage->ended);
}

static void put_crash_files(FILE *out, const struct history *history)
{
    size_t n_shown = MIN(history->total.saved_crashes, MOST_FILES), left = n_shown;

    html_printf(out,
                "<p class=\"soft\">The crashes were not run, so they are not sorted into bugs. "
                "Showing %zu of %s.</p>\n",
                n_shown, label_count(history->total.saved_crashes).text);
    for (size_t i = 0; i < history->n_ours; i++) {
        const struct instance *instance = &history->instances.items[i];
        const struct saved_files *crashes = &instance->saved[SAVED_CRASHES];
        for (size_t k = 0; k < crashes->files.count && left > 0; k++, left--) {
            html_printf(out, "<div class=\"card\"><code>%s/crashes/%s</code>\n", instance->name,
                        crashes->files.items[k].name);
            put_lineage(out, history, instance, crashes->files.items[k].id);
            fputs("</div>\n", out);
        }
    }
}

void page_bugs(FILE *out, const struct history *history, const struct first_finds *first_finds)
{
    fputs("<section id=\"bugs\">\n<h2>Bugs</h2>\n", out);
    if (history->total.saved_crashes == 0 && first_finds->triage.n_files == 0)
        fputs("<p class=\"soft\">No input has crashed the program.</p>\n", out);
    else if (first_finds->is_triaged)
        put_bugs(out, history, first_finds);
    else
        put_crash_files(out, history);
    if (first_finds->is_triaged)
        put_hangs(out, history, &first_finds->triage);
    fputs("</section>\n", out);
}

#include "triage/text.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "triage/verdicts.h"

#define SHOWN_FRAMES 12
#define SHOWN_BRANCHES 8
#define SHOWN_PATHS 10

static void put_safely(FILE *out, const char *before, const char *text, const char *after)
{
    char *safe = text_printable(text);

    fprintf(out, "%s%s%s", before, safe, after);
    free(safe);
}

void triage_write_row(FILE *out, const char *title, const char *text)
{
    fprintf(out, "  %-12s", title);
    put_safely(out, " ", text, "\n");
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void put_stack(FILE *out, const char *title, const struct bug_stack *stack, size_t most)
{
    for (size_t i = 0; i < MIN(stack->frames.count, most); i++) {
        fprintf(out, "  %-12s #%-2zu ", i ? "" : title, i);
        put_safely(out, "", stack->frames.items[i].text, "\n");
    }
    if (stack->frames.count > most)
        triage_write_row(out, "", "...");
}

static void put_stacks(FILE *out, const struct bug *bug, size_t most)
{
    put_stack(out, "stack", &bug->stack, most);
    put_stack(out, "freed", &bug->freed_at, most);
    put_stack(out, "allocated", &bug->allocated_at, most);
}

static void put_branches(FILE *out, const struct bug *bug)
{
    size_t first = bug->branches.count - MIN(bug->branches.count, SHOWN_BRANCHES);

    for (size_t i = first; i < bug->branches.count; i++) {
        const struct bug_branch *branch = &bug->branches.items[i];
        fprintf(out, "  %-12s %-6s ", i > first ? "" : "branches", branch->kind);
        put_safely(out, "", branch->from.text, "");
        put_safely(out, " -> ", branch->to.text, "\n");
    }
}

static void put_fault(FILE *out, const struct bug *bug)
{
    const char *title = "also at";

    put_safely(out, "", bug->kind, "");
    put_safely(out, " at ", bug->place.text, "\n");
    triage_write_row(out, "fault", bug->summary);
    if (bug->instruction)
        triage_write_row(out, "instruction", bug->instruction);
    if (bug->has_address)
        fprintf(out, "  address      0x%" PRIx64 "\n", bug->address);
    for (size_t i = 0; i < bug->places.count && bug->places.count > 1; i++) {
        if (strcmp(bug->places.items[i].frame.text, bug->place.text) == 0)
            continue;
        triage_write_row(out, title, bug->places.items[i].frame.text);
        title = "";
    }
    fprintf(out, "  severity     %s: %s\n", severity_name(bug->rating.severity),
            bug->rating.reason);
    fprintf(out, "  fingerprint  %s%s%s\n", hash_text(bug->fingerprints.chief).text,
            bug->novelty ? ", " : "", bug->novelty ? verdicts_novelty_name(bug->novelty) : "");
}

void triage_write_report(FILE *out, const struct bug *bug)
{
    put_fault(out, bug);
    put_stacks(out, bug, SIZE_MAX);
    put_branches(out, bug);
}

static void put_bug(FILE *out, const struct bug *bug, bool is_hang, size_t number)
{
    const struct bug_input *smallest = &bug->inputs.items[0];

    fprintf(out, "%s %zu: ", is_hang ? "hang" : "bug", number);
    put_fault(out, bug);
    triage_write_row(out, "id", bug->id);
    fprintf(out, "  inputs       %zu, with %zu stack%s\n", bug->inputs.count, bug->n_stacks,
            plural(bug->n_stacks));
    put_safely(out, "  smallest     ", smallest->path, "");
    fprintf(out, " (%" PRIu64 " byte%s)\n", smallest->size, plural(smallest->size));
    if (bug->worst_input)
        triage_write_row(out, "worst", bug->inputs.items[bug->worst_input].path);
    if (!is_hang)
        fprintf(out, "  reproduces   %u of %u times%s\n", bug->n_reproduced, bug->n_tries,
                bug->needs_guard ? ", under the heap guard only" : "");
    put_stacks(out, bug, SHOWN_FRAMES);
    put_branches(out, bug);
    triage_write_row(out, "run", bug->command);
    triage_write_row(out, "debug", bug->gdb_command);
    fputc('\n', out);
}

static void put_verdicts(FILE *out, const struct triage *triage)
{
    if (triage->verdicts.count)
        fputs("the baseline:\n", out);
    for (size_t i = 0; i < triage->verdicts.count; i++) {
        const struct bug_verdict *verdict = &triage->verdicts.items[i];
        fprintf(out, "  %-15s  %s", verdicts_fate_name(verdict->fate),
                hash_text(verdict->earlier->fingerprints.chief).text);
        put_safely(out, "  ", verdict->earlier->kind, "");
        put_safely(out, " at ", verdict->earlier->place, "");
        for (size_t k = 0; verdict->now && triage_bug_at(triage, k); k++)
            if (triage_bug_at(triage, k) == verdict->now)
                fprintf(out, " (%s %zu)", k < triage->bugs.count ? "bug" : "hang",
                        k < triage->bugs.count ? k + 1 : k + 1 - triage->bugs.count);
        fputs(i + 1 < triage->verdicts.count ? "\n" : "\n\n", out);
    }
}

static void put_crash_totals(FILE *out, const struct triage *triage)
{
    const struct {
        const strings *paths;
        const char *title, *summary;
    } others[] = {
        {&triage->unreproduced, "did not crash: ", "did not crash again"},
        {&triage->timed_out, "timed out: ", "timed out (-t gives more time)"},
        {&triage->out_of_memory, "out of memory: ", "ran out of memory (-m gives more)"},
    };
    const char *joint = ", of which";

    for (size_t i = 0; i < COUNT_OF(others); i++)
        for (size_t k = 0; k < MIN(others[i].paths->count, SHOWN_PATHS); k++)
            put_safely(out, others[i].title, others[i].paths->items[k], "\n");
    fprintf(out, "%zu bug%s in %zu crash file%s", triage->bugs.count, plural(triage->bugs.count),
            triage->n_files, plural(triage->n_files));
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (others[i].paths->count) {
            fprintf(out, "%s %zu %s", joint, others[i].paths->count, others[i].summary);
            joint = " and";
        }
    }
    fputc('\n', out);
}

static void put_hang_totals(FILE *out, const struct triage *triage)
{
    size_t count = triage->hangs.count;

    fprintf(out, "%zu hang%s or memory blow-up%s", count, plural(count), plural(count));
    if (triage->n_hang_files)
        fprintf(out, "; %zu hang file%s", triage->n_hang_files, plural(triage->n_hang_files));
    if (triage->ended.count)
        fprintf(out, ", of which %zu ended in time", triage->ended.count);
    fputc('\n', out);
}

static void put_baseline_totals(FILE *out, const struct triage *triage)
{
    size_t n_bugs = triage_count_new(&triage->bugs), n_hangs = triage_count_new(&triage->hangs);
    const char *joint = "; of its findings,";

    fprintf(out, "%zu new bug%s and %zu new hang%s since the baseline", n_bugs, plural(n_bugs),
            n_hangs, plural(n_hangs));
    for (enum fate fate = 0; fate <= FATE_UNTESTED; fate++) {
        size_t count = 0;
        for (size_t i = 0; i < triage->verdicts.count; i++)
            count += triage->verdicts.items[i].fate == fate;
        if (count) {
            fprintf(out, "%s %zu %s", joint, count, verdicts_fate_name(fate));
            joint = ",";
        }
    }
    fputc('\n', out);
}

void triage_write_text(FILE *out, const struct triage *triage)
{
    for (size_t i = 0; i < triage->bugs.count; i++)
        put_bug(out, &triage->bugs.items[i], false, i + 1);
    for (size_t i = 0; i < triage->hangs.count; i++)
        put_bug(out, &triage->hangs.items[i], true, i + 1);
    put_verdicts(out, triage);
    put_crash_totals(out, triage);
    if (triage->hangs.count || triage->n_hang_files)
        put_hang_totals(out, triage);
    if (triage->has_baseline)
        put_baseline_totals(out, triage);
}

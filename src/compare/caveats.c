/* What a reader must know before trusting the tables. */
#include <string.h>

#include "compare/summary.h"
#include "report/html.h"

/* With three trials on each side, no p is below 0.1. */
#define LEAST_TELLING_TRIALS 4

static void add_distinct(char **list, const char *text)
{
    if (!text[0] || (*list && strstr(*list, text)))
        return;
    char *longer = *list ? mem_printf("%s and %s", *list, text) : mem_strdup(text);
    free(*list);
    *list = longer;
}

struct caveat_counts {
    char *processors, *tracers, *versions;
    const struct record *first; /* of the program */
    bool mixes_files, mixes_processors, lacks_guard;
    uint64_t n_unusable, n_queued;
};

static void survey_round(const struct results *results, size_t program, unsigned index,
                         struct caveat_counts *survey)
{
    const char *processor = NULL;

    for (size_t i = 0; i < results->plan->configurations.count; i++) {
        const struct record *record = results_cell(results, program, i)->trials[index];
        if (!record)
            continue;
        survey->first = survey->first ? survey->first : record;
        processor = processor ? processor : record->processor;
        survey->mixes_files |= record->program_hash != survey->first->program_hash ||
                               record->seeds_hash != survey->first->seeds_hash;
        survey->mixes_processors |= strcmp(record->processor, processor) != 0;
        survey->lacks_guard |= !record->is_guarded;
        survey->n_unusable += record->figures[FIGURE_UNUSABLE];
        survey->n_queued += record->figures[FIGURE_QUEUE];
        add_distinct(&survey->processors, record->processor);
        add_distinct(&survey->tracers, record->tracer);
        add_distinct(&survey->versions, record->version);
    }
}

static void survey_program(const struct results *results, size_t program,
                           struct caveat_counts *survey, strings *caveats)
{
    const char *name = results->plan->programs.items[program].name;

    *survey =
        (struct caveat_counts){survey->processors, survey->tracers, .versions = survey->versions};
    for (unsigned index = 0; index < results->plan->n_trials; index++)
        survey_round(results, program, index, survey);
    if (survey->mixes_files)
        array_push(caveats, mem_printf("The trials of %s did not all have the same executable and "
                                       "seeds.",
                                       name));
    if (survey->mixes_processors)
        array_push(caveats, mem_printf("A round of %s ran on more than one kind of processor, so "
                                       "its CPU seconds are not equal.",
                                       name));
    if (survey->lacks_guard)
        array_push(caveats, mem_printf("The heap guard did not work in %s, so only plain crashes "
                                       "count there.",
                                       name));
    if (survey->n_unusable * 100 > survey->n_queued)
        array_push(caveats, mem_printf("%s of %s queue entries of %s gave no coverage in the "
                                       "replay.",
                                       label_count(survey->n_unusable).text,
                                       label_count(survey->n_queued).text, name));
}

void summary_describe(const struct results *results, struct summary *summary)
{
    const struct plan *plan = results->plan;
    struct caveat_counts survey = {0};

    if (results->n_done < results->n_planned)
        array_push(&summary->caveats, mem_printf("Only %zu of the plan's %zu trials are done.",
                                                 results->n_done, results->n_planned));
    if (results->n_strangers)
        array_push(&summary->caveats,
                   mem_printf("Records of trials that are not in the plan are left out: %zu.",
                              results->n_strangers));
    if (plan->n_trials < LEAST_TELLING_TRIALS)
        array_push(&summary->caveats, mem_printf("With fewer than %d trials, no difference can be "
                                                 "significant.",
                                                 LEAST_TELLING_TRIALS));
    for (size_t program = 0; program < plan->programs.count; program++)
        survey_program(results, program, &survey, &summary->caveats);
    summary->setting = mem_printf(
        "Trials: %zu, of %g CPU seconds each. Processor: %s. ptortoise: %s. Its tracer: %s. p is "
        "Mann-Whitney's, two-sided and not corrected for the number of tests; * marks one below "
        "0.05. A12 is the chance that a trial has a higher figure than one of the baseline.",
        results->n_done, (double)plan->budget_ms / 1000,
        survey.processors ? survey.processors : "-", survey.versions ? survey.versions : "-",
        survey.tracers ? survey.tracers : "-");
    free(survey.processors);
    free(survey.tracers);
    free(survey.versions);
}

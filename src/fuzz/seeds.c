#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file_list.h"
#include "fuzz/intake.h"
#include "fuzz/mutate/mutate.h"

#define MAX_SEED_WARNINGS 10

/* Why a seed is left out, in the order in which they explain an empty queue. */
enum flaw {
    FLAW_NO_EDGES,
    FLAW_CRASH,
    FLAW_MEMORY,
    FLAW_TIMEOUT,
    FLAW_DAMAGE,
    FLAW_UNREADABLE,
};
#define FLAW_COUNT 6

struct seeding {
    struct evaluator *evaluator;
    struct timing *timing;
    struct mutation buffer;
    size_t n_flawed[FLAW_COUNT], n_left_out, n_empty;
    struct error no_edges;
    bool told_of_child;
    bool broke_filter; /* a seed has ended with SIGSYS */
};

static int list_seeds(const char *path, const char *out_path, struct file_list *out,
                      struct error *err)
{
    if (file_list_read(path, out_path, out, err))
        return error_remedy(err, "-i takes a folder of sample inputs, or - to resume");
    return 0;
}

static bool is_same_file(const char *path, const char *other_path)
{
    struct stat a, b;

    return stat(path, &a) == 0 && stat(other_path, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

int seeds_check(const char *path, const char *out_path, bool cuts, struct error *err)
{
    struct file_list listing;
    size_t n_usable = 0, n_large = 0;

    if (is_same_file(path, out_path)) {
        error_set(err, "-i and -o are the same folder, %s", path);
        return error_remedy(err, "give -o a folder of its own; to resume, give -i -");
    }
    if (list_seeds(path, out_path, &listing, err))
        return -1;
    size_t count = listing.paths.count;
    for (size_t i = 0; i < count && n_usable == 0; i++) {
        struct stat st = {0};
        stat(listing.paths.items[i], &st);
        n_large += st.st_size > MAX_INPUT_SIZE;
        n_usable += st.st_size > 0 && (st.st_size <= MAX_INPUT_SIZE || cuts);
    }
    strings_free(&listing.paths);
    if (n_usable > 0)
        return 0;
    if (count == 0)
        error_set(err, "there are no seeds in %s: the folder is empty", path);
    else
        error_set(err, "there are no usable seeds in %s: every file is %s", path,
                  n_large == 0       ? "empty"
                  : n_large == count ? "larger than 1 MiB"
                                     : "empty or larger than 1 MiB");
    return error_remedy(err, "put at least one small file there that the program accepts;\n-G "
                             "BYTES cuts larger ones to fit;\n"
                             "names that start with a dot are left out");
}

static void leave_out(struct seeding *seeding, enum flaw flaw, const char *path, const char *why)
{
    seeding->n_flawed[flaw]++;
    if (++seeding->n_left_out <= MAX_SEED_WARNINGS)
        listener_say(seeding->evaluator->runner->output->listener, SEVERITY_WARNING,
                     "the seed %s is left out: %s", path, why);
}

/* Says whether a seed's run is fit for the queue, and why not. */
static bool check_run(struct seeding *seeding, const char *path, const struct run *run)
{
    struct metered_runner *runner = seeding->evaluator->runner;
    char *why = NULL;
    enum flaw flaw;

    if (run->ending.outcome == OUTCOME_CRASHED) {
        flaw = FLAW_CRASH;
        seeding->broke_filter |= run->ending.status == SIGSYS;
        why = mem_printf("it crashes the program (%s), and counts as a finding",
                         run->ending.status ? strsignal(run->ending.status)
                                            : "by its exit code or a sanitizer's report");
    } else if (run->ending.out_of_memory) {
        flaw = FLAW_MEMORY;
        why = mem_printf("it takes more than %d MiB of memory, and counts as a hang",
                         DEFAULT_RESIDENT_MB);
    } else if (run->ending.outcome == OUTCOME_TIMED_OUT) {
        flaw = FLAW_TIMEOUT;
        why = mem_printf("it times out after %u ms", runner->timeout_ms);
    } else if (run->hits->n_touched == 0) {
        flaw = FLAW_NO_EDGES;
        why = mem_strdup("its trace has no edges");
        runner_explain_no_edges(runner->inner, &seeding->no_edges);
    } else if (!run_has_usable_trace(run)) {
        flaw = FLAW_DAMAGE;
        why = mem_printf("its trace is %s (%s)", trace_quality_name(run->quality),
                         runner_why_damaged(runner->inner));
    } else {
        return true;
    }
    leave_out(seeding, flaw, path, why);
    free(why);
    return false;
}

static int run_seed(struct seeding *seeding, const char *path, struct bytes input,
                    struct error *err)
{
    struct metered_runner *runner = seeding->evaluator->runner;
    struct output *output = seeding->evaluator->runner->output;
    struct origin origin = origin_outside("seed", path);
    struct calibration calibration;
    struct run run;

    if (metered_run(runner, input, runner->timeout_ms, &run, err))
        return -1;
    /* The first runs pay for cold caches, so one miss proves nothing. */
    if (run.ending.outcome == OUTCOME_TIMED_OUT && !run.ending.out_of_memory &&
        seeding->n_flawed[FLAW_TIMEOUT] == 0 &&
        metered_run(runner, input, runner->timeout_ms, &run, err))
        return -1;
    if (run_is_sound(&run) && metered_cross_check(runner, input, &run, err))
        return -1;
    if (!check_run(seeding, path, &run))
        return run.ending.outcome == OUTCOME_CRASHED || run.ending.out_of_memory
                   ? evaluator_judge(seeding->evaluator, input, &run, &origin, err)
                   : 0;
    if (run.ending.left_child && !seeding->told_of_child)
        listener_say(output->listener, SEVERITY_WARNING,
                     "the program exits while a child of its still runs, which is then killed; if "
                     "it is a daemon, give it its option for staying in the foreground");
    seeding->told_of_child |= run.ending.left_child;
    if (evaluator_calibrate(seeding->evaluator, input, &run, &origin, &calibration, err))
        return -1;
    timing_add(seeding->timing, calibration.least_us);
    return evaluator_admit(seeding->evaluator, input, output_meta(output, &origin), &calibration,
                           err);
}

static int load_seed(struct seeding *seeding, const char *path, struct error *err)
{
    size_t max_size = seeding->buffer.max_size;
    struct bytes file;

    if (seeding->evaluator->runner->options->cuts_seeds
            ? file_read_start(path, max_size, &file, err)
            : file_read(path, MAX_INPUT_SIZE, &file, err)) {
        leave_out(seeding, FLAW_UNREADABLE, path,
                  errno == EFBIG ? "it is larger than the limit of 1 MiB" : strerror(errno));
        return 0;
    }
    mutation_load(&seeding->buffer, file);
    free(file.data);
    seeding->n_empty += file.size == 0;

    struct bytes input = {seeding->buffer.data, seeding->buffer.size};
    if (file.size == 0 || queue_has_held(&seeding->evaluator->corpus->queue, input))
        return 0;
    input = mutators_for_target(seeding->evaluator->runner->mutators, input);
    return run_seed(seeding, path, input, err) || progress_step(seeding->evaluator->progress, err)
               ? -1
               : 0;
}

static int explain_no_seed(const struct seeding *seeding, struct error *err)
{
    const size_t *n = seeding->n_flawed;
    size_t n_run = seeding->n_left_out - n[FLAW_UNREADABLE];
    unsigned timeout_ms = seeding->evaluator->runner->timeout_ms;

    if (n[FLAW_NO_EDGES]) {
        *err = seeding->no_edges;
        return -1;
    }
    if (n[FLAW_CRASH]) {
        error_set(err, "every seed crashes the program%s",
                  n[FLAW_CRASH] < n_run ? ", times out or leaves a damaged trace" : "");
        if (seeding->broke_filter)
            return error_remedy(err, "its own seccomp filter may forbid the calls that ptortoise "
                                     "makes in it; give it its option for turning that off");
        return error_remedy(err, "add a seed on which it ends normally; if it does without "
                                 "ptortoise, check -m and the arguments");
    }
    if (n[FLAW_MEMORY])
        return target_explain_memory(n[FLAW_MEMORY] < n_run
                                         ? "every seed times out, leaves a damaged trace or"
                                         : "every seed",
                                     err);
    if (n[FLAW_TIMEOUT]) {
        error_set(err, "every seed times out after %u ms%s", timeout_ms,
                  n[FLAW_TIMEOUT] < n_run ? " or leaves a damaged trace" : "");
        return error_remedy(err, "raise the limit with -t MS or use smaller seeds, and check that "
                                 "the program ends by itself");
    }
    if (n[FLAW_DAMAGE]) {
        error_set(err, "every seed leaves a damaged trace, which cannot count as coverage");
        return error_remedy(err, "use smaller seeds, or trace less with --module NAME;\n"
                                 "`ptortoise trace` shows what goes wrong in one run");
    }
    error_set(err, "no seed could be read");
    return error_remedy(err, "check the files' permissions; a seed has from 1 byte to 1 MiB");
}

static void sum_up(const struct seeding *seeding, const struct file_list *listing)
{
    const struct listener *listener = seeding->evaluator->runner->output->listener;

    if (seeding->n_left_out > MAX_SEED_WARNINGS)
        listener_say(listener, SEVERITY_WARNING, "%zu more seeds are left out",
                     seeding->n_left_out - MAX_SEED_WARNINGS);
    if (seeding->n_empty)
        listener_say(listener, SEVERITY_NOTE, "empty files left out of the seeds: %zu",
                     seeding->n_empty);
    if (listing->n_unusable)
        listener_say(
            listener, SEVERITY_NOTE,
            "broken links, special files and unreadable folders left out of the seeds: %zu",
            listing->n_unusable);
}

int seeds_load(struct evaluator *evaluator, const char *path, struct timing *timing,
               struct error *err)
{
    struct metered_runner *runner = evaluator->runner;
    struct corpus *corpus = evaluator->corpus;
    struct output *output = evaluator->runner->output;
    const struct campaign_options *options = runner->options;
    struct seeding seeding = {
        evaluator, timing,
        .buffer = {.min_size = options->min_size, .max_size = options->max_size}};
    struct file_list listing;
    int result = 0;

    if (list_seeds(path, options->out_path, &listing, err)) {
        if (corpus->queue.entries.count == 0)
            return -1;
        listener_say(output->listener, SEVERITY_WARNING,
                     "going on without the rest of the seeds: %s", err->cause);
        return 0;
    }
    stats_set_text(output->stats.stage, "running the seeds");
    seeding.buffer.data = mem_alloc(options->max_size, 1);
    for (size_t i = 0; i < listing.paths.count && result == 0 && !evaluator->progress->end; i++)
        result = load_seed(&seeding, listing.paths.items[i], err);
    sum_up(&seeding, &listing);
    free(seeding.buffer.data);
    strings_free(&listing.paths);
    if (result || evaluator->progress->end)
        return result;
    if (schedule_summary(corpus->schedule).usable == 0)
        return explain_no_seed(&seeding, err);
    /* Only a warning, since a plugin may be loaded for inputs that are yet to be found. */
    if (runner_check_modules(runner->inner, err))
        listener_warn_of(output->listener, err);
    return journal_note_seeded(output->folder, err);
}

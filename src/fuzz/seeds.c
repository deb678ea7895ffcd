#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "fuzz/intake.h"
#include "fuzz/listing.h"
#include "fuzz/mutate.h"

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
    struct campaign *campaign;
    struct timing *timing;
    struct mutation buffer;
    size_t n_flawed[FLAW_COUNT], n_left_out, n_empty;
    struct error no_edges;
    bool told_of_child;
};

static int list_seeds(const char *path, const char *out_path, struct listing *out,
                      struct error *err)
{
    if (listing_read(path, out_path, out, err))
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
    struct listing listing;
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
    listing_free(&listing);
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
        listener_say(seeding->campaign->listener, SEVERITY_WARNING, "the seed %s is left out: %s",
                     path, why);
}

/* Says whether a seed's run is fit for the queue, and why not. */
static bool check_run(struct seeding *seeding, const char *path, const struct run *run)
{
    const struct executor *executor = &seeding->campaign->executor;
    char *why = NULL;
    enum flaw flaw;

    if (run->ending.outcome == OUTCOME_CRASHED) {
        flaw = FLAW_CRASH;
        why = mem_printf("it crashes the program (%s), and counts as a finding",
                         run->ending.status ? strsignal(run->ending.status)
                                            : "by its exit code or a sanitizer's report");
    } else if (run->ending.out_of_memory) {
        flaw = FLAW_MEMORY;
        why = mem_printf("it takes more than %d MiB of memory, and counts as a hang",
                         DEFAULT_RESIDENT_MB);
    } else if (run->ending.outcome == OUTCOME_TIMED_OUT) {
        flaw = FLAW_TIMEOUT;
        why = mem_printf("it times out after %u ms", executor->timeout_ms);
    } else if (run->hits->n_touched == 0) {
        flaw = FLAW_NO_EDGES;
        why = mem_strdup("its trace has no edges");
        runner_explain_no_edges(executor->runner, &seeding->no_edges);
    } else if (run->quality != TRACE_COMPLETE) {
        flaw = FLAW_DAMAGE;
        why = mem_printf("its trace is %s (%s)", trace_quality_name(run->quality),
                         runner_why_damaged(executor->runner));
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
    struct campaign *campaign = seeding->campaign;
    struct executor *executor = &campaign->executor;
    struct origin origin = origin_outside("seed", path);
    struct calibration calibration;
    struct run run;

    if (executor_run(executor, input, executor->timeout_ms, &run, err))
        return -1;
    /* The first runs pay for cold caches, so one miss proves nothing. */
    if (run.ending.outcome == OUTCOME_TIMED_OUT && !run.ending.out_of_memory &&
        seeding->n_flawed[FLAW_TIMEOUT] == 0 &&
        executor_run(executor, input, executor->timeout_ms, &run, err))
        return -1;
    if (run_is_sound(&run) && executor_vouch(executor, input, &run, err))
        return -1;
    if (!check_run(seeding, path, &run))
        return run.ending.outcome == OUTCOME_CRASHED || run.ending.out_of_memory
                   ? judge_run(campaign, input, &run, &origin, err)
                   : 0;
    if (run.ending.left_child && !seeding->told_of_child)
        listener_say(campaign->listener, SEVERITY_WARNING,
                     "the program exits while a child of its still runs, which is then killed; if "
                     "it is a daemon, give it its option for staying in the foreground");
    seeding->told_of_child |= run.ending.left_child;
    if (judge_calibrate(campaign, input, &run, &origin, &calibration, err))
        return -1;
    timing_add(seeding->timing, calibration.least_us);
    return judge_admit(campaign, input, judge_dossier(campaign, &origin), &calibration, err);
}

static int load_seed(struct seeding *seeding, const char *path, struct error *err)
{
    size_t max_size = seeding->buffer.max_size;
    struct bytes file;

    if (seeding->campaign->options->cuts_seeds ? file_read_start(path, max_size, &file, err)
                                               : file_read(path, MAX_INPUT_SIZE, &file, err)) {
        leave_out(seeding, FLAW_UNREADABLE, path,
                  errno == EFBIG ? "it is larger than the limit of 1 MiB" : strerror(errno));
        return 0;
    }
    mutation_load(&seeding->buffer, file);
    free(file.data);
    seeding->n_empty += file.size == 0;

    struct bytes input = {seeding->buffer.data, seeding->buffer.size};
    if (file.size == 0 || queue_has_held(&seeding->campaign->queue, input))
        return 0;
    return run_seed(seeding, path, input, err) || progress_step(seeding->campaign, err) ? -1 : 0;
}

static int explain_no_seed(const struct seeding *seeding, struct error *err)
{
    const size_t *n = seeding->n_flawed;
    size_t n_run = seeding->n_left_out - n[FLAW_UNREADABLE];
    unsigned timeout_ms = seeding->campaign->executor.timeout_ms;

    if (n[FLAW_NO_EDGES]) {
        *err = seeding->no_edges;
        return -1;
    }
    if (n[FLAW_CRASH]) {
        error_set(err, "every seed crashes the program%s",
                  n[FLAW_CRASH] < n_run ? ", times out or leaves a damaged trace" : "");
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

static void sum_up(const struct seeding *seeding, const struct listing *listing)
{
    const struct listener *listener = seeding->campaign->listener;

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

int seeds_load(struct campaign *campaign, const char *path, struct timing *timing,
               struct error *err)
{
    const struct campaign_options *options = campaign->options;
    struct seeding seeding = {
        campaign, timing, .buffer = {.min_size = options->min_size, .max_size = options->max_size}};
    struct listing listing;
    int result = 0;

    if (list_seeds(path, options->out_path, &listing, err)) {
        if (campaign->queue.entries.count == 0)
            return -1;
        listener_say(campaign->listener, SEVERITY_WARNING,
                     "going on without the rest of the seeds: %s", err->cause);
        return 0;
    }
    stats_set_text(campaign->stats.stage, "running the seeds");
    seeding.buffer.data = mem_alloc(options->max_size, 1);
    for (size_t i = 0; i < listing.paths.count && result == 0 && !campaign->end; i++)
        result = load_seed(&seeding, listing.paths.items[i], err);
    sum_up(&seeding, &listing);
    free(seeding.buffer.data);
    listing_free(&listing);
    if (result || campaign->end)
        return result;
    if (schedule_summary(campaign->schedule).usable == 0)
        return explain_no_seed(&seeding, err);
    /* Only a warning, since a plugin may be loaded for inputs that are yet to be found. */
    if (runner_check_modules(campaign->executor.runner, err))
        listener_warn_of(campaign->listener, err);
    return journal_note_seeded(campaign->folder, err);
}

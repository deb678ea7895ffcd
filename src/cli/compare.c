#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/meter.h"
#include "compare/csv.h"
#include "compare/summary.h"
#include "compare/trial_pool.h"
#include "report/html.h"

#define PAGE_FILE "index.html"

static const char help[] =
    "usage: ptortoise compare -o DIR [OPTIONS] PLAN\n"
    "\n"
    "Gives each configuration in PLAN the same CPU time on each program, several times over, and\n"
    "judges all their finds by one replay. Prints tables, and writes them into DIR with CSV files\n"
    "and a page. Ctrl-C stops it, and the same command goes on.\n"
    "\n"
    "  -o DIR                  the folder; DIR/records alone is enough to make the tables again\n"
    "  -j N                    run N trials at a time, each on a core of its own\n"
    "  --only NAME             run only this program or configuration; may be repeated\n"
    "  --stop-after TIME       begin no new round of configurations after, say, 45m\n"
    "  --trials N              instead of the plan's number of trials\n"
    "  --budget TIME           instead of the plan's CPU time for a trial\n"
    "  --baseline NAME         the configuration against which the others are tested\n"
    "  --discard               remove a trial's folder once it has its record\n"
    "  --no-run                run nothing, and make the tables from the records\n"
    "\n"
    "example:\n"
    "  mkdir seeds && cp /usr/bin/true seeds\n"
    "  printf '%s\\n' 'trials = 5' 'budget = 2m' \\\n"
    "    '[program readelf]' 'command = readelf -a @@' 'seeds = seeds' \\\n"
    "    '[configuration none]' 'options = --metric none' \\\n"
    "    '[configuration all]' 'options = --metric all' >readelf.plan\n"
    "  ptortoise compare -o results readelf.plan\n";

struct options {
    struct trial_pool_options pool;
    const char *folder, *plan_path, *baseline;
    ARRAY(const char *) only;
    unsigned n_trials;
    uint64_t budget_ms;
    bool runs_nothing;
};

static const struct command *const command = &compare_command;

static uint64_t duration(const char *option, const char *text)
{
    uint64_t ms;

    if (!plan_duration(text, 1000, &ms))
        cli_misuse(command, "%s takes a time such as 90s, 2m or 1.5h, not '%s'", option, text);
    return ms;
}

static void parse_options(int argc, char **argv, struct options *options)
{
    enum {
        ONLY = 256,
        STOP_AFTER,
        TRIALS,
        BUDGET,
        BASELINE,
        DISCARD,
        NO_RUN,
    };
    static const struct option known[] = {
        {"only", required_argument, NULL, ONLY},
        {"stop-after", required_argument, NULL, STOP_AFTER},
        {"trials", required_argument, NULL, TRIALS},
        {"budget", required_argument, NULL, BUDGET},
        {"baseline", required_argument, NULL, BASELINE},
        {"discard", no_argument, NULL, DISCARD},
        {"no-run", no_argument, NULL, NO_RUN},
        {0},
    };

    for (int option; (option = cli_next_option(command, argc, argv, "o:j:", known)) != -1;) {
        if (option == 'o')
            options->folder = optarg;
        else if (option == 'j')
            options->pool.n_jobs = (unsigned)cli_number(command, "-j", optarg, 1, CPU_SETSIZE);
        else if (option == ONLY)
            array_push(&options->only, optarg);
        else if (option == STOP_AFTER)
            options->pool.last_start_ms = duration("--stop-after", optarg);
        else if (option == TRIALS)
            options->n_trials =
                (unsigned)cli_number(command, "--trials", optarg, 1, PLAN_MAX_TRIALS);
        else if (option == BUDGET)
            options->budget_ms = duration("--budget", optarg);
        else if (option == BASELINE)
            options->baseline = optarg;
        else if (option == DISCARD)
            options->pool.discards_folders = true;
        else
            options->runs_nothing = true;
    }
    if (optind != argc - 1)
        cli_misuse(command, "name one plan");
    if (!options->folder || !options->folder[0])
        cli_misuse(command, "no folder for the results: give one with -o");
    options->plan_path = argv[optind];
}

static int amend_plan(const struct options *options, struct plan *plan, struct error *err)
{
    plan->n_trials = options->n_trials ? options->n_trials : plan->n_trials;
    plan->budget_ms = options->budget_ms ? options->budget_ms : plan->budget_ms;
    if (options->baseline)
        plan->baseline = plan_find(&plan->configurations, options->baseline);
    if (plan->baseline == PLAN_NONE)
        return error_set(err, "--baseline: the plan has no configuration %s", options->baseline);
    for (size_t i = 0; i < options->only.count; i++) {
        const char *name = options->only.items[i];
        if (plan_find(&plan->programs, name) == PLAN_NONE &&
            plan_find(&plan->configurations, name) == PLAN_NONE)
            return error_set(err, "--only: the plan has no program or configuration %s", name);
    }
    return 0;
}

/* Those that --only names; or all, if it names none of them. The caller frees it. */
static bool *choose(const struct options *options, const section_list *sections)
{
    bool *wanted = mem_alloc(sections->count, sizeof(bool)), any = false;

    for (size_t i = 0; i < options->only.count; i++) {
        size_t index = plan_find(sections, options->only.items[i]);
        if (index != PLAN_NONE)
            any = wanted[index] = true;
    }
    for (size_t i = 0; i < sections->count; i++)
        wanted[i] |= !any;
    return wanted;
}

static bool holds_files(const char *path)
{
    DIR *dir = opendir(path);
    bool found = false;

    for (struct dirent *entry; dir && !found && (entry = readdir(dir));)
        found = entry->d_name[0] != '.';
    if (dir)
        closedir(dir);
    return found;
}

static int open_folder(const struct options *options, struct error *err)
{
    char *records = mem_printf("%s/" RECORDS_FOLDER, options->folder);
    int result = 0;

    if (access(records, F_OK) != 0 && (options->runs_nothing || holds_files(options->folder))) {
        error_set(err, "%s is not a comparison's folder: it has no " RECORDS_FOLDER,
                  options->folder);
        result = error_remedy(err, options->runs_nothing ? "give -o the folder that holds it"
                                                         : "give -o a new or an empty folder");
    }
    result = result ? result : file_make_dirs(records, err);
    free(records);
    return result;
}

static void tell_planned(size_t n_trials, uint64_t budget_ms, unsigned n_jobs)
{
    size_t in_a_row = (n_trials + n_jobs - 1) / n_jobs;

    cli_note("trials to run: %zu; that takes at least %s, and the replays", n_trials,
             label_duration((double)(in_a_row * budget_ms) / 1000).text);
}

static void tell_ended(const char *name, size_t n_left, const struct record *record,
                       const struct error *why)
{
    struct error err = *why;

    if (record) {
        cli_note("%s: edges %s, bugs %zu; %zu to go", name,
                 label_count(record->figures[FIGURE_EDGES]).text, record->bugs.count, n_left);
        return;
    }
    snprintf(err.cause, sizeof(err.cause), "%.100s: %.900s", name, why->cause);
    cli_fail(&err);
}

static int run_trials(const struct options *options, const struct plan *plan, size_t *n_failed,
                      struct error *err)
{
    struct trial_pool_options pool = options->pool;
    char *folder = realpath(options->folder, NULL);
    bool *programs = choose(options, &plan->programs);
    bool *configurations = choose(options, &plan->configurations);
    int lock = open(options->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), result = 0;
    struct results results = {0};

    pool.folder = folder;
    pool.wants_program = programs;
    pool.wants_configuration = configurations;
    pool.stop = meter_catch_interrupt();
    pool.planned = tell_planned;
    pool.ended = tell_ended;
    if (!folder || lock < 0) {
        result = error_errno(err, "cannot open %s", options->folder);
    } else if (flock(lock, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
        error_set(err, "another comparison is running in %s", options->folder);
        result = error_remedy(err, "wait for it, or add --no-run to see its results so far");
    } else if (results_read(plan, options->folder, &results, err) ||
               trial_pool_run(&results, &pool, n_failed, err)) {
        result = -1;
    }
    if (lock >= 0)
        close(lock);
    results_free(&results);
    free(configurations);
    free(programs);
    free(folder);
    return result;
}

static int write_files(const char *folder, const struct results *results, struct error *err)
{
    static const struct {
        const char *name;
        void (*write)(FILE *, const struct results *);
    } files[] = {
        {"trials.csv", csv_write_trials},  {"bugs.csv", csv_write_bugs},
        {"curves.csv", csv_write_curves},  {"tests.csv", csv_write_tests},
        {"tables.md", summary_write_text}, {PAGE_FILE, summary_write_page},
    };
    int result = 0;

    for (size_t i = 0; i < COUNT_OF(files) && result == 0; i++) {
        char *path = mem_printf("%s/%s", folder, files[i].name), *text = NULL;
        size_t size;
        FILE *out = mem_stream(&text, &size);
        files[i].write(out, results);
        fclose(out);
        result = file_write_atomic(path, NULL, text, size, err);
        free(text);
        free(path);
    }
    return result;
}

static int report(const char *folder, const struct plan *plan, struct error *err)
{
    struct results results;
    bool failed = results_read(plan, folder, &results, err) || write_files(folder, &results, err);

    if (!failed && results.n_done > 0) {
        summary_write_text(stdout, &results);
        fflush(stdout);
        cli_note("wrote %s/" PAGE_FILE ", with the tables and CSV files beside it", folder);
    }
    if (!failed && results.n_done < results.n_planned)
        cli_note("%zu of %zu trials are done; compare runs the others when it is started again",
                 results.n_done, results.n_planned);
    results_free(&results);
    return failed ? -1 : 0;
}

static int run(int argc, char **argv)
{
    struct options options = {.pool.n_jobs = 1};
    struct plan plan;
    struct error err;
    size_t n_failed = 0;

    parse_options(argc, argv, &options);
    bool failed = plan_read(options.plan_path, &plan, &err) || amend_plan(&options, &plan, &err) ||
                  open_folder(&options, &err) ||
                  (!options.runs_nothing && run_trials(&options, &plan, &n_failed, &err)) ||
                  report(options.folder, &plan, &err);
    if (!failed && n_failed)
        failed = error_set(&err, "trials that failed, as shown above: %zu", n_failed);
    plan_free(&plan);
    array_free(&options.only);
    return failed ? cli_fail(&err) : 0;
}

const struct command compare_command = {
    .name = "compare",
    .summary = "compare fuzzers or their options at equal CPU time, with statistics",
    .help = help,
    .run = run,
};

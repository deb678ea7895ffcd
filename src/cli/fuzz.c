#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/deadline.h"
#include "cli/afl_variables.h"
#include "cli/commands.h"
#include "cli/gate.h"
#include "cli/run_options.h"
#include "doctor/selftest.h"
#include "fuzz/focus.h"
#include "fuzz/ptfuzz.h"
#include "fuzz/workers.h"
#include "store/manifest.h"

#define DEFAULT_SOLVE_PERCENT 15
#define MAX_NAME_LENGTH 50
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static const char help[] =
    "usage: ptortoise fuzz -i SEEDS -o OUT [OPTIONS] -- PROGRAM [ARGS]\n"
    "       ptortoise fuzz -i - -o OUT [OPTIONS] [-- PROGRAM [ARGS]]\n"
    "\n"
    "Fuzzes a program as it is. Inputs that crash it go to OUT/default/crashes.\n"
    "\n"
    "  -i SEEDS                a folder of sample inputs, or - to resume OUT\n"
    "  -o OUT                  the output folder, laid out as by AFL++\n"
    "  -j N                    run N workers, each on a core of its own\n"
    "  -x FILE|DIR             a dictionary of tokens; may be repeated\n"
    "  -g BYTES, -G BYTES      the least and greatest size of an input (1 and 1048576)\n"
    "  -V SECONDS, -E RUNS     stop after this long, or this many runs\n"
    "  -s N                    the random seed, which makes a campaign repeatable\n"
    "  -b CPU                  run on this core (default: a free one)\n"
    "  -T TEXT                 the title of the status screen\n"
    "  -I COMMAND              a shell command to run for each new crash, whose path is $1\n"
    "  --fail-on-bug           exit with 2 if the campaign has a bug\n"
    "  --baseline FILE         with that, let the bugs of this `triage --json` pass\n"
    "\n"
    "Choosing what to fuzz:\n"
    "  --metric all|func|loop|bb|none\n"
    "                          favour inputs that hit most often the edges with risky calls,\n"
    "                          loops or memory accesses (default: all)\n"
    "  --culling ranked|paper  take first the inputs that reached most such edges anew, or take\n"
    "                          them in order as TortoiseFuzz does (default: ranked)\n"
    "  --target PLACE          spend most time on the inputs that come nearest to a FUNCTION,\n"
    "                          or to a MODULE+ADDRESS such as libz.so.1+0x3a70\n"
    "  --threshold METRIC=N    count only edges that weigh more than N, as in bb=2,func=1\n"
    "  --risky FILE            the functions that the func metric counts, one on each line\n"
    "  --keep-records          also keep an input that only hits such an edge more often\n"
    "  -p explore|fast|rare    the power schedule: AFL's, AFLFast's, or more for rare edges\n"
    "  --solve-share PERCENT   the most time to spend on solving comparisons (default: 15)\n"
    "  --no-solve              solve no comparisons or bounds, and take no tokens from the "
    "program\n"
    "  --no-mend               learn no checksums or lengths; --no-solve implies this\n"
    "  --profile ptfuzz        the PTfuzz-equivalent baseline, for comparisons\n"
    "\n"
    "Beside other instances, of ptortoise or AFL++, in the same OUT:\n"
    "  -M NAME, -S NAME        be the main or a secondary instance, in OUT/NAME\n"
    "  -F DIR                  also take in the files that appear in DIR; may be repeated\n"
    "\n" RUN_OPTIONS_HELP "Without -t the limit is worked out from the seeds; -t MS+ caps that.\n"
    "\n"
    "Environment: AFL_AUTORESUME, AFL_BENCH_UNTIL_CRASH, AFL_CRASH_EXITCODE, AFL_EXIT_ON_TIME,\n"
    "AFL_CUSTOM_MUTATOR_LIBRARY, AFL_CUSTOM_MUTATOR_ONLY, AFL_DISABLE_TRIM,\n"
    "AFL_HANG_TMOUT, AFL_INPUT_LEN_MAX, AFL_INPUT_LEN_MIN, AFL_NO_AFFINITY, AFL_NO_UI,\n"
    "AFL_SYNC_TIME and NO_COLOR.\n"
    "\n"
    "example:\n"
    "  mkdir seeds && cp /usr/bin/true seeds\n"
    "  ptortoise fuzz -i seeds -o out -- readelf -a @@\n";

enum {
    OPTION_METRIC = OPTION_FIRST_OF_COMMAND,
    OPTION_CULLING,
    OPTION_TARGET,
    OPTION_THRESHOLD,
    OPTION_RISKY,
    OPTION_KEEP_RECORDS,
    OPTION_SOLVE_SHARE,
    OPTION_NO_SOLVE,
    OPTION_NO_MEND,
    OPTION_PROFILE,
    OPTION_FAIL_ON_BUG,
    OPTION_BASELINE,
};

struct options {
    struct campaign_options campaign;
    struct run_options run;
    struct pool_options pool;
    struct campaign_gate gate;
    bool has_profile, departs_from_profile;
    bool has_input, has_metric, has_name;
};

static const struct command *const command = &fuzz_command;
static volatile sig_atomic_t stop_requested;

static void take_thresholds(struct weights *thresholds, const char *text)
{
    char copy[128], *rest = copy;

    snprintf(copy, sizeof(copy), "%s", text);
    while (rest) {
        char *value = strsep(&rest, ",");
        const char *name = strsep(&value, "=");
        if (!value)
            cli_misuse(command, "--threshold takes METRIC=N, such as bb=2, not '%s'", text);
        unsigned metric = cli_choice(command, "--threshold", name, "func|loop|bb");
        thresholds->of[metric] = (uint16_t)cli_number(command, "--threshold", value, 0, UINT16_MAX);
    }
}

static void take_name(struct options *options, int option, const char *value)
{
    /* afl-fuzz's -M NAME:1/3 shares out a deterministic stage, of which there is none here. */
    char *name = target_own(&options->run.tracer.target, mem_strdup(value)),
         *share = strchr(name, ':');

    if (option == 'M' && share && share[1] && !share[1 + strspn(share + 1, "0123456789/")])
        *share = '\0';
    size_t length = strlen(name);
    if (options->has_name)
        cli_misuse(command, "an instance has one name: give -M or -S once");
    if (length == 0 || length > MAX_NAME_LENGTH || name[strspn(name, NAME_CHARACTERS)])
        cli_misuse(command, "-%c takes a name of up to %d letters, digits, _ and -, not '%s'",
                   option, MAX_NAME_LENGTH, name);
    options->has_name = true;
    options->campaign.name = name;
    options->campaign.is_main = option == 'M';
}

static void take_another(const char **list, size_t *count, size_t most, int option,
                         const char *value)
{
    if (*count == most)
        cli_misuse(command, "-%c can be given at most %zu times", option, most);
    list[(*count)++] = value;
}

/* afl-fuzz has more schedules. Each is taken as the one of ours that it is a variant of. */
static enum power_schedule power_named(const char *name)
{
    static const char *const kin[][2] = {
        {"afl", "explore"},     {"default", "explore"}, {"normal", "explore"},  {"seek", "explore"},
        {"exploit", "explore"}, {"mopt", "explore"},    {"mmopt", "explore"},   {"coe", "fast"},
        {"lin", "fast"},        {"quad", "fast"},       {"explore", "explore"}, {"fast", "fast"},
        {"rare", "rare"},
    };
    const size_t n_aliases = 3;

    for (size_t i = 0; i < COUNT_OF(kin); i++) {
        if (strcasecmp(name, kin[i][0]) != 0)
            continue;
        if (i >= n_aliases && strcmp(kin[i][0], kin[i][1]) != 0)
            cli_note("using -p %s, the nearest to afl-fuzz's %s", kin[i][1], kin[i][0]);
        name = kin[i][1];
        break;
    }
    return cli_choice(command, "-p", name, POWER_CHOICES);
}

/* As in afl-fuzz, 0 is no bound, and one above the greatest size is no error. */
static size_t size_bound(const char *option, const char *value, size_t if_none)
{
    uint64_t size =
        cli_number(command, option, value, 0, if_none == 1 ? MAX_INPUT_SIZE : INT32_MAX);

    if (size > MAX_INPUT_SIZE)
        cli_note("using %s %d, the greatest size of an input", option, MAX_INPUT_SIZE);
    return size ? MIN(size, MAX_INPUT_SIZE) : if_none;
}

static bool take_scheduling_option(struct options *options, int option, const char *value)
{
    struct campaign_options *campaign = &options->campaign;

    if (option == OPTION_METRIC)
        campaign->accounting = cli_choice(command, "--metric", value, ACCOUNTING_CHOICES);
    else if (option == OPTION_CULLING)
        campaign->policy = cli_choice(command, "--culling", value, POLICY_CHOICES);
    else if (option == OPTION_TARGET && (campaign->focus || !value[0]))
        cli_misuse(command, "--target takes one place; for several, give each an instance with -S");
    else if (option == OPTION_TARGET)
        campaign->focus = value;
    else if (option == OPTION_THRESHOLD)
        take_thresholds(&campaign->thresholds, value);
    else if (option == OPTION_RISKY)
        campaign->risky_path = value;
    else if (option == OPTION_KEEP_RECORDS)
        campaign->keep_records = true;
    else if (option == OPTION_SOLVE_SHARE)
        campaign->solve_percent = (unsigned)cli_number(command, "--solve-share", value, 1, 100);
    else if (option == OPTION_NO_SOLVE)
        campaign->solve_percent = 0;
    else if (option == OPTION_NO_MEND)
        campaign->skips_mending = true;
    else if (option == 'p')
        campaign->power = power_named(value);
    else
        return false;
    options->departs_from_profile = true;
    options->has_metric |= option == OPTION_METRIC;
    return true;
}

static void take_option(struct options *options, int option, const char *value)
{
    struct campaign_options *campaign = &options->campaign;

    switch (option) {
    case 'i':
        options->has_input = true;
        campaign->seeds_path = strcmp(value, "-") == 0 ? NULL : value;
        break;
    case 'o':
        campaign->out_path = value;
        break;
    case 'j':
        options->pool.n_workers = (unsigned)cli_number(command, "-j", value, 1, MAX_WORKERS);
        break;
    case 'x':
        take_another(campaign->dictionaries, &campaign->n_dictionaries, MAX_DICTIONARIES, option,
                     value);
        break;
    case 'F':
        take_another(campaign->foreign_paths, &campaign->n_foreign_paths, MAX_FOREIGN_FOLDERS,
                     option, value);
        break;
    case 'M':
    case 'S':
        take_name(options, option, value);
        break;
    case 'g':
        campaign->min_size = size_bound("-g", value, 1);
        break;
    case 'G':
        campaign->max_size = size_bound("-G", value, MAX_INPUT_SIZE);
        campaign->cuts_seeds = true;
        break;
    case 'V':
        campaign->max_seconds = cli_number(command, "-V", value, 1, UINT32_MAX);
        break;
    case 'E':
        campaign->max_execs = cli_number(command, "-E", value, 1, INT64_MAX);
        break;
    case 's':
        campaign->seed = cli_number(command, "-s", value, 0, UINT64_MAX);
        campaign->repeatable = true;
        break;
    case 'b':
        campaign->cpu = (int)cli_number(command, "-b", value, 0, CPU_SETSIZE - 1);
        break;
    case 'T':
        campaign->banner = value;
        break;
    case OPTION_PROFILE:
        cli_choice(command, "--profile", value, "ptfuzz");
        options->has_profile = options->has_metric = true;
        break;
    case 'I':
        options->gate.status.crash_command = value;
        break;
    case OPTION_FAIL_ON_BUG:
        options->gate.fails_on_bug = true;
        break;
    case OPTION_BASELINE:
        options->gate.baseline_path = value;
        break;
    default: /* -d and -D, which scripts for AFL++ pass: there is no deterministic stage */
        break;
    }
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);

    return value && *value && strcmp(value, "0") != 0;
}

static uint64_t number_in(const char *variable, uint64_t most, uint64_t otherwise)
{
    return is_set(variable) ? cli_number(command, variable, getenv(variable), 1, most) : otherwise;
}

static void read_environment(struct campaign_options *campaign)
{
    campaign->may_resume = is_set("AFL_AUTORESUME");
    campaign->until_crash = is_set("AFL_BENCH_UNTIL_CRASH");
    campaign->hang_timeout_ms =
        (unsigned)number_in("AFL_HANG_TMOUT", INT32_MAX, campaign->hang_timeout_ms);
    campaign->sync_interval_s = 60 * (unsigned)number_in("AFL_SYNC_TIME", UINT16_MAX, 0);
    campaign->mutator_libraries = getenv("AFL_CUSTOM_MUTATOR_LIBRARY");
    campaign->only_custom_mutators = is_set("AFL_CUSTOM_MUTATOR_ONLY");
    campaign->skips_trimming = is_set("AFL_DISABLE_TRIM") || is_set("AFL_NO_TRIM");
    if (is_set("AFL_NO_AFFINITY"))
        campaign->cpu = PIN_NOWHERE;
    campaign->min_size = number_in("AFL_INPUT_LEN_MIN", MAX_INPUT_SIZE, campaign->min_size);
    campaign->cuts_seeds = is_set("AFL_INPUT_LEN_MAX");
    if (campaign->cuts_seeds)
        campaign->max_size =
            size_bound("AFL_INPUT_LEN_MAX", getenv("AFL_INPUT_LEN_MAX"), MAX_INPUT_SIZE);
}

/* A resume runs the target as the folder describes it, as far as the command does not say
 * otherwise. */
static int inherit_target(struct options *options, struct manifest *stored, struct error *err)
{
    struct campaign_options *campaign = &options->campaign;
    struct tracer_options *tracer = &options->run.tracer;
    char *folder = mem_printf("%s/%s", campaign->out_path, campaign->name);
    bool has_program = tracer->target.argv;
    bool resumes =
        (!campaign->seeds_path || campaign->may_resume) && manifest_read(folder, stored, err) == 0;
    strings notes = {0};

    free(folder);
    if (!resumes) /* with a program, the campaign finds out what is amiss */
        return has_program ? 0 : error_remedy(err, "give -o, and -M or -S, as the first time");
    target_inherit(&tracer->target, &stored->target, &notes);
    if (!has_program && !tracer->n_modules) {
        tracer->modules = (const char *const *)stored->modules.items;
        tracer->n_modules = stored->modules.count;
    }
    for (size_t i = 0; i < notes.count; i++) {
        cli_note("%s", notes.items[i]);
        free(notes.items[i]);
    }
    array_free(&notes);
    return 0;
}

/* Runs some seeds, or on a resume some of the queue: the program may have changed. */
static int try_target(struct options *options, struct error *err)
{
    struct campaign_options *campaign = &options->campaign;
    char *queue = mem_printf("%s/%s/queue", campaign->out_path, campaign->name);
    const char *inputs = campaign->seeds_path ? campaign->seeds_path : queue;

    if (campaign->seeds_path || options->run.tracer.target.idle.count)
        run_options_learn_idle(&options->run, inputs, campaign->out_path);
    campaign->tracer = options->run.tracer;
    campaign->tracer.for_campaign = true;
    int result =
        campaign->focus && campaign->tracer.target.argv ? focus_check(campaign, inputs, err) : 0;
    free(queue);
    return result;
}

static void check_options(const struct options *options)
{
    const struct campaign_options *campaign = &options->campaign;

    if (!options->has_input)
        cli_misuse(command, "no seeds: give -i a folder of sample inputs, or -i - to resume");
    if (!campaign->out_path || !campaign->out_path[0])
        cli_misuse(command, "no output folder: give one with -o");
    if (options->has_profile && (options->departs_from_profile || options->run.tracer.exec_mode ||
                                 options->run.tracer.n_modules || options->run.tracer.start_at ||
                                 options->run.heap_guard == GUARD_ALWAYS))
        cli_misuse(command, "--profile ptfuzz fixes the scheduling, the solving, --exec, "
                            "--start-at, --module and --heap-guard: leave those options out");
    if (campaign->min_size > campaign->max_size)
        cli_misuse(command, "-g is the least size of an input, so it cannot be above -G");
    for (size_t i = 0; i < campaign->n_foreign_paths; i++)
        if (access(campaign->foreign_paths[i], R_OK) != 0)
            cli_warn("-F %s: %s; it is read once it is there", campaign->foreign_paths[i],
                     strerror(errno));
}

static void parse_options(int argc, char **argv, struct options *options)
{
    static const char letters[] = "+i:o:j:x:g:G:V:E:s:b:T:I:p:M:S:F:dD" RUN_SHORT_OPTIONS;
    static const struct option words[] = {
        {"metric", required_argument, NULL, OPTION_METRIC},
        {"culling", required_argument, NULL, OPTION_CULLING},
        {"target", required_argument, NULL, OPTION_TARGET},
        {"threshold", required_argument, NULL, OPTION_THRESHOLD},
        {"risky", required_argument, NULL, OPTION_RISKY},
        {"keep-records", no_argument, NULL, OPTION_KEEP_RECORDS},
        {"solve-share", required_argument, NULL, OPTION_SOLVE_SHARE},
        {"profile", required_argument, NULL, OPTION_PROFILE},
        {"fail-on-bug", no_argument, NULL, OPTION_FAIL_ON_BUG},
        {"baseline", required_argument, NULL, OPTION_BASELINE},
        {"no-solve", no_argument, NULL, OPTION_NO_SOLVE},
        {"no-mend", no_argument, NULL, OPTION_NO_MEND},
        RUN_LONG_OPTIONS,
        {0},
    };
    struct campaign_options *campaign = &options->campaign;

    *options = (struct options){campaign_defaults(), .pool.n_workers = 1};
    if (getrandom(&campaign->seed, sizeof(campaign->seed), GRND_NONBLOCK) < 0)
        campaign->seed = clock_now_us();
    options->run.heap_guard = GUARD_AUTO;
    campaign->solve_percent = DEFAULT_SOLVE_PERCENT;
    read_environment(campaign);
    for (int option; (option = cli_next_option(command, argc, argv, letters, words)) != -1;)
        if (!run_options_take(command, &options->run, option, optarg) &&
            !take_scheduling_option(options, option, optarg))
            take_option(options, option, optarg);
    options->run.program_is_optional =
        options->has_input && !campaign->seeds_path && !options->has_profile;
    run_options_finish(command, &options->run, argc, argv);
    check_options(options);
    afl_variables_warn();
    campaign->vet_tracer = selftest_vet_pt;
    campaign->timeout_ms = options->run.timeout_ms;
    campaign->timeout_is_cap = options->run.timeout_is_cap;
    campaign->heap_guard = options->run.heap_guard;
    campaign->stop = options->gate.stop = &stop_requested;
    options->gate.idle_limit_s = number_in("AFL_EXIT_ON_TIME", UINT32_MAX, 0);
    options->gate.status.plain = is_set("AFL_NO_UI");
    options->gate.status.n_workers = options->pool.n_workers;
    /* The paper found that each metric reaches bugs that the other two miss. */
    options->pool.spreads_metrics = !options->has_metric && options->pool.n_workers >= METRIC_COUNT;
}

/* The first signal ends the campaign within a few seconds. One that comes later ends it now. */
static void on_stop_signal(int number)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    sig_atomic_t second = (sig_atomic_t)(now.tv_sec % INT32_MAX) + 1;
    if (!stop_requested) {
        stop_requested = second;
        deadline_set(0);
    } else if (second > stop_requested + 1) {
        status_abandon_screen();
        signal(number, SIG_DFL);
        raise(number);
    }
}

static void handle_signals(void)
{
    const struct sigaction stop = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART};
    struct sigaction hangup;

    sigaction(SIGINT, &stop, NULL);
    sigaction(SIGTERM, &stop, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaction(SIGHUP, &stop, NULL);
    /* A write past `ulimit -f` then fails, and is reported like a full disk. */
    signal(SIGXFSZ, SIG_IGN);
}

static int run(int argc, char **argv)
{
    static const char *const endings[] = {
        [END_INTERRUPTED] = "on request",
        [END_TIME] = "at the time limit",
        [END_EXECS] = "at the limit of runs",
        [END_CRASH] = "at the first crash",
    };
    struct options options;
    struct manifest stored = {0};
    enum campaign_end end;
    struct error err;

    parse_options(argc, argv, &options);
    if (inherit_target(&options, &stored, &err) || gate_open(&options.gate, &err) ||
        try_target(&options, &err))
        return cli_fail(&err);
    struct ptfuzz_map *map = options.has_profile ? mem_alloc(1, sizeof(*map)) : NULL;
    if (map && ptfuzz_configure(&options.campaign, map, &err)) {
        ptfuzz_free(map);
        return cli_fail(&err);
    }
    char **whole_command = mem_alloc((size_t)argc + 2, sizeof(char *));
    whole_command[0] = program_invocation_name;
    memcpy(whole_command + 1, argv, (size_t)argc * sizeof(char *));
    options.campaign.command = whole_command;

    struct listener listener = gate_listener(&options.gate);
    handle_signals();
    int failed = options.pool.n_workers > 1
                     ? workers_run(&options.campaign, options.pool, &listener, &end, &err)
                     : campaign_run(&options.campaign, &listener, &end, &err);
    int code = gate_close(&options.gate, options.campaign.out_path, failed ? NULL : endings[end]);
    manifest_free(&stored);
    run_options_free(&options.run);
    ptfuzz_free(map);
    free(whole_command);
    return failed ? cli_fail(&err) : code;
}

const struct command fuzz_command = {
    .name = "fuzz",
    .summary = "fuzz a program, guided by coverage accounting",
    .help = help,
    .run = run,
};

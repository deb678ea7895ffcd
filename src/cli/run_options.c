#include "cli/run_options.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/file_list.h"
#include "target/program.h"
#include "target/socket/endpoint.h"
#include "target/sysroot.h"
#include "triage/idle_waits.h"

#define MAX_TIMEOUT_MS (24 * 3600 * 1000)
#define MAX_MEMORY_MB (1 << 24)

static void take_timeout(const struct command *command, struct run_options *options,
                         const char *value)
{
    char number[32];
    size_t length = strlen(value);

    options->timeout_is_cap = length > 0 && value[length - 1] == '+';
    snprintf(number, sizeof(number), "%.*s", (int)(length - options->timeout_is_cap), value);
    options->timeout_ms = (unsigned)cli_number(command, "-t", number, 1, MAX_TIMEOUT_MS);
}

/* Megabytes, or with afl-fuzz's suffixes. As there, 0 is no limit. */
static void take_memory_limit(const struct command *command, struct target *target,
                              const char *value)
{
    static const char units[] = "kMGT";
    size_t length = strlen(value);
    const char *unit = length > 1 ? strchr(units, value[length - 1]) : NULL;
    char number[32];

    snprintf(number, sizeof(number), "%.*s", (int)length - (unit != NULL), value);
    unsigned shift = 10 * (unsigned)(unit ? unit - units : 1);
    uint64_t kb =
        strcmp(value, "none") == 0
            ? 0
            : cli_number(command, "-m", number, 0, ((uint64_t)MAX_MEMORY_MB << 10) >> shift)
                  << shift;
    target->memory_limit_mb = (kb + 1023) >> 10;
    target->no_memory_limit = kb == 0;
}

static void take_extension(const struct command *command, struct target *target, const char *value)
{
    if (strchr(value, '/'))
        cli_misuse(command, "-e takes an extension such as png; for a whole path, use -f");
    if (value[0] == '-')
        cli_misuse(command,
                   "-e takes an extension such as png, not '%s'; the -e of afl-cmin and afl-tmin, "
                   "which takes none, is not supported: leave it out",
                   value);
    target->input_extension = value + (value[0] == '.');
}

static void take_writable(const struct command *command, struct run_options *options,
                          const char *value)
{
    char *path = realpath(value, NULL);

    if (!path)
        cli_misuse(command, "--writable %s: %s; name a file or a folder that exists", value,
                   strerror(errno));
    if (strcmp(path, "/") == 0)
        cli_misuse(command, "--writable cannot open up everything: use --no-sandbox");
    if (options->n_writable == MAX_WRITABLE_OPTIONS)
        cli_misuse(command, "--writable can be given at most %d times", MAX_WRITABLE_OPTIONS);
    options->writable[options->n_writable++] = target_own(&options->tracer.target, path);
    options->tracer.target.writable = options->writable;
}

static void take_call(const struct command *command, struct target *target, const char *value)
{
    if (target->call)
        cli_misuse(command, "give --call once; it takes several calls, with ; between them");
    target->call = value;
}

static void take_socket(const struct command *command, struct target *target, const char *value)
{
    struct endpoint endpoint;
    struct error err;

    if (target->socket)
        cli_misuse(command, "give --socket once; another campaign can take another port");
    if (endpoint_parse(value, &endpoint, &err))
        cli_misuse(command, "%s; %s", err.cause, err.remedy);
    target->socket = value;
}

static void take_sysroot(const struct command *command, struct target *target, const char *source,
                         const char *value)
{
    char *path = realpath(value, NULL);

    if (!path || !file_exists(path, "."))
        cli_misuse(command, "%s %s: %s; name the folder at the top of the other system's tree",
                   source, value, strerror(errno));
    target_own(target, path);
    target->sysroot = strcmp(path, "/") == 0 ? NULL : path;
}

/* Gives the program by its path on this machine, as the rest of ptortoise wants it. */
static void find_in_tree(const struct command *command, struct target *target, char **argv)
{
    char *path = sysroot_find_program(target->sysroot, argv[0]);

    if (!path && !strchr(argv[0], '/'))
        cli_misuse(command,
                   "the tree %s has no program '%s' in its bin and sbin folders; give its path",
                   target->sysroot, argv[0]);
    argv[0] = target_own(target, path ? path : file_absolute(argv[0], NULL));
}

/* A harness for libFuzzer needs no --call. */
static void recognise_harness(struct target *target)
{
    char *path = NULL;
    struct error absent; /* whoever runs the target says so */

    if (program_find_file(target->argv[0], &path, &absent) == 0 && callee_is_harness(path)) {
        target->call = HARNESS_FUNCTION;
        cli_note("calling the harness in %s, " HARNESS_FUNCTION, target->argv[0]);
    }
    free(path);
}

bool run_options_take(const struct command *command, struct run_options *options, int option,
                      const char *value)
{
    struct tracer_options *tracer = &options->tracer;

    switch (option) {
    case OPTION_TRACER:
        tracer->kind = (enum tracer_kind)cli_choice(command, "--tracer", value, "auto|pt|soft");
        return true;
    case OPTION_EXEC:
        tracer->exec_mode =
            (enum exec_mode)cli_choice(command, "--exec", value, "auto|snapshot|fork|spawn");
        return true;
    case OPTION_HEAP_GUARD:
        options->heap_guard =
            (enum guard_use)cli_choice(command, "--heap-guard", value, GUARD_USE_CHOICES);
        return true;
    case OPTION_DETECT:
        tracer->target.detections |= 1U << cli_choice(command, "--detect", value, "leaks|unset");
        return true;
    case OPTION_CALL:
        take_call(command, &tracer->target, value);
        return true;
    case OPTION_SOCKET:
        take_socket(command, &tracer->target, value);
        return true;
    case OPTION_SYSROOT:
        take_sysroot(command, &tracer->target, "--sysroot", value);
        return true;
    case OPTION_START_AT:
        tracer->start_at = value;
        return true;
    case OPTION_MODULE:
        if (tracer->n_modules == MAX_MODULE_OPTIONS)
            cli_misuse(command, "--module can be given at most %d times", MAX_MODULE_OPTIONS);
        options->modules[tracer->n_modules++] = value;
        tracer->modules = options->modules;
        return true;
    case 't':
        take_timeout(command, options, value);
        return true;
    case OPTION_WRITABLE:
        take_writable(command, options, value);
        return true;
    case OPTION_NO_SANDBOX:
        tracer->target.unconfined = true;
        return true;
    case 'm':
        take_memory_limit(command, &tracer->target, value);
        return true;
    case 'e':
        take_extension(command, &tracer->target, value);
        return true;
    case 'f':
        tracer->target.input_path = value;
        return true;
    default:
        return false;
    }
}

void run_options_finish(const struct command *command, struct run_options *options, int argc,
                        char **argv)
{
    struct target *target = &options->tracer.target;
    const char *exit_code = getenv("AFL_CRASH_EXITCODE");

    if (exit_code && *exit_code && target_crash_exit_code(target) < 0)
        cli_misuse(command, "AFL_CRASH_EXITCODE takes a whole number from -255 to 255, not '%s'",
                   exit_code);
    if (target->detections && options->heap_guard == GUARD_OFF)
        cli_misuse(command, "--detect needs the heap guard: add --heap-guard queue");
    if (optind >= argc && options->program_is_optional)
        return;
    if (optind >= argc)
        cli_misuse(command, "no program to run: end the command with -- PROGRAM [ARGS]");
    target->argv = argv + optind;
    if (strcmp(file_name(target->argv[0]), "chroot") == 0 && target->argv[1])
        cli_misuse(
            command,
            "a program under chroot cannot be traced; leave chroot out, and give its folder as "
            "--sysroot DIR, which needs no root");
    const char *prefix = getenv("QEMU_LD_PREFIX");
    if (!target->sysroot && prefix && *prefix)
        take_sysroot(command, target, "QEMU_LD_PREFIX", prefix);
    if (target->sysroot)
        find_in_tree(command, target, argv + optind);
    if (!target->call && !target->socket && !options->tracer.start_at)
        recognise_harness(target);
    if (target->socket && (target->call || target->input_path || target_names_input(target)))
        cli_misuse(command,
                   "with --socket the input is what a client sends: leave --call, -f and @@ out");
    if (target->call && options->tracer.start_at)
        cli_misuse(command, "--call has its own start point, so leave --start-at out");
    if (target->input_extension && !target_names_input(target) && !target->call)
        cli_warn("-e has no effect, since no argument holds @@");
}

static bool tell_if_idle(bool has_learnt)
{
    if (has_learnt)
        cli_note("the program does not exit, but waits once it has read its input; a run ends at "
                 "that wait");
    return has_learnt;
}

void run_options_learn_idle(struct run_options *options, const char *path, const char *except)
{
    struct file_list seeds = {0};
    struct error unreadable; /* the command says so when it reads them */

    if (file_list_read(path, except, &seeds, &unreadable) == 0)
        tell_if_idle(idle_waits_learn(&options->tracer.target, &seeds.paths, options->timeout_ms));
    strings_free(&seeds.paths);
}

bool run_options_learn_idle_beside(struct run_options *options, const struct bytes *input)
{
    return options->tracer.target.argv &&
           tell_if_idle(idle_waits_learn_beside(&options->tracer.target, input,
                                                MIN(options->timeout_ms, 1000)));
}

void run_options_free(struct run_options *options)
{
    target_free(&options->tracer.target);
}

void run_options_report(const struct tracer_choice *choice)
{
    if (choice->why_soft[0])
        cli_note("using the soft tracer: %s", choice->why_soft);
    if (choice->sandbox_gaps[0])
        cli_warn("the sandbox is not whole here: %s", choice->sandbox_gaps);
    if (choice->ignores_input)
        cli_warn("the target ended without touching its input; if it reads a file, name that "
                 "with @@ or -f");
    if (choice->why_fork[0])
        cli_note("using --exec fork: %s", choice->why_fork);
    if (choice->why_spawn[0])
        cli_note("using --exec spawn: %s", choice->why_spawn);
}

/* ptortoise replay: one native run in the sandbox, for a person to watch. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/run_options.h"
#include "target/supervisor.h"

#define DEFAULT_TIMEOUT_MS 10000
#define EXIT_TIMED_OUT 124
#define EXIT_BY_SIGNAL 128

static const char help[] =
    "usage: ptortoise replay -i INPUT [--gdb parent|child] [OPTIONS] -- PROGRAM [ARGS]\n"
    "\n"
    "Runs the program once, natively and in the sandbox, and shows its output and a server's\n"
    "replies. Exits as the program does: with its code, with 128 and the signal if it crashed, or\n"
    "with 124 if it timed out (after 10 s, unless -t says otherwise).\n"
    "\n"
    "  -i INPUT                the input\n"
    "  --gdb parent|child      run it under gdb, which follows this side of each fork\n"
    "\n" RUN_OPTIONS_HELP "\n"
    "example:\n"
    "  ptortoise replay -i /etc/passwd -- head -n 1 @@\n";

struct options {
    struct run_options run;
    const char *input_path, *followed;
};

static void parse_options(int argc, char **argv, struct options *options)
{
    enum {
        GDB = OPTION_FIRST_OF_COMMAND
    };
    static const struct option known[] = {
        {"gdb", required_argument, NULL, GDB},
        RUN_LONG_OPTIONS,
        {0},
    };
    const struct command *command = &replay_command;
    const struct tracer_options *tracer = &options->run.tracer;

    for (int option;
         (option = cli_next_option(command, argc, argv, "+i:" RUN_SHORT_OPTIONS, known)) != -1;) {
        if (option == GDB)
            cli_choice(command, "--gdb", optarg, "parent|child");
        if (!run_options_take(command, &options->run, option, optarg))
            *(option == GDB ? &options->followed : &options->input_path) = optarg;
    }
    run_options_finish(command, &options->run, argc, argv);
    if (!options->input_path)
        cli_misuse(command, "no input: name one with -i");
    if (tracer->kind || tracer->exec_mode || tracer->start_at || tracer->n_modules ||
        options->run.heap_guard != GUARD_OFF)
        cli_misuse(command, "replay traces nothing: --tracer, --exec, --start-at, --module and "
                            "--heap-guard are for `ptortoise trace`");
    if (!options->run.timeout_ms)
        options->run.timeout_ms = DEFAULT_TIMEOUT_MS;
}

static int summarise(const struct ending *ending)
{
    switch (ending->outcome) {
    case OUTCOME_CRASHED:
        cli_note("the target crashed: %s", ending->status
                                               ? strsignal(ending->status)
                                               : "by its exit code or a sanitizer's report");
        return EXIT_BY_SIGNAL + (ending->status ? ending->status : SIGABRT);
    case OUTCOME_TIMED_OUT:
        cli_note("the target %s", ending->out_of_memory ? "ran out of memory" : "timed out");
        return EXIT_TIMED_OUT;
    case OUTCOME_EXITED:
        break;
    }
    return ending->status;
}

static int replay(const struct options *options, struct bytes input)
{
    const struct tracer_options native = {options->run.tracer.target, TRACER_NONE, EXEC_SPAWN,
                                          .single_run = true, .show_output = true};
    struct tracer *tracer = NULL;
    struct execution run;
    struct error err;
    int code = tracer_open(&native, &tracer, &err) ||
                       tracer_run(tracer, input, options->run.timeout_ms, &run, &err)
                   ? cli_fail(&err)
                   : summarise(&run.ending);

    tracer_close(tracer);
    return code;
}

/* Leaves the new program stopped, for gdb to attach to, and notes its id in the state. */
static enum observer_result stop_at_exec(const struct observation *observation, pid_t tid,
                                         int status)
{
    if (status >> 16 != PTRACE_EVENT_EXEC) {
        ptrace(PTRACE_CONT, tid, 0, WIFSTOPPED(status) && !(status >> 16) ? WSTOPSIG(status) : 0);
        return OBSERVER_GOES_ON;
    }
    kill(tid, SIGSTOP);
    ptrace(PTRACE_DETACH, tid, 0, 0);
    *(_Atomic pid_t *)observation->state = tid;
    return OBSERVER_DETACHED;
}

struct debugging {
    const struct options *options;
    _Atomic pid_t *stopped;
    pid_t gdb;
    bool has_quit;
};

/* By a path that outlives the process. The driver of --call has no file, so it is kept open. */
static char *name_executable(pid_t pid)
{
    char *link = mem_printf("/proc/%d/exe", (int)pid), *path = realpath(link, NULL);

    if (!path)
        path = mem_printf("/proc/%d/fd/%d", (int)getpid(), open(link, O_RDONLY | O_CLOEXEC));
    free(link);
    return path;
}

static int start_gdb(struct debugging *debugging, struct error *err)
{
    const char *sysroot = debugging->options->run.tracer.target.sysroot;
    pid_t pid = *debugging->stopped;
    char *root = mem_printf("set sysroot %s", sysroot ? sysroot : "/"),
         *id = mem_printf("%d", (int)pid);
    char *follow = mem_printf("set follow-fork-mode %s", debugging->options->followed);
    char *exe = name_executable(pid), *wake = mem_printf("shell kill -CONT %s", id);
    /* clang-format off */
    char *words[] = {
        "gdb", "-q", "-iex", root, exe, "-p", id, "-ex", follow,
        "-ex", "handle SIGSTOP SIGCONT SIGPIPE nostop noprint", "-ex", wake, "-ex", "continue", NULL,
    };
    /* clang-format on */

    errno = posix_spawnp(&debugging->gdb, "gdb", NULL, NULL, words, environ);
    int result = errno ? error_errno(err, "cannot start gdb") : 0;
    signal(SIGINT, SIG_IGN); /* it is meant for gdb */
    free(wake);
    free(exe);
    free(follow);
    free(id);
    free(root);
    return result ? error_remedy(err, "install it, or leave --gdb out") : 0;
}

/* The run has no limit on its time, but ends with gdb. */
static int attend_gdb(struct wait *wait, struct error *err)
{
    struct debugging *debugging = wait->context;

    if (!debugging->gdb)
        return *debugging->stopped ? start_gdb(debugging, err) : 0;
    debugging->has_quit |= waitpid(debugging->gdb, NULL, WNOHANG) != 0;
    wait->limit_us = debugging->has_quit ? 0 : wait->limit_us;
    return 0;
}

static int debug(const struct options *options, struct bytes input)
{
    static const struct observer observer = {PTRACE_O_TRACEEXEC, .handle = stop_at_exec};
    struct supervisor supervisor = {{options->run.tracer.target, .show_output = true},
                                    .state_size = sizeof(pid_t)};
    struct debugging debugging = {.options = options};
    struct wait wait = {.limit_us = UINT64_MAX, .serve = attend_gdb, .context = &debugging};
    struct error err;
    bool failed =
        supervisor_feed(&supervisor, input, true, &err) ||
        !(debugging.stopped = supervisor_prepare(&supervisor, &err)) ||
        supervisor_observe(&supervisor, &observer, (struct launch_mode){.is_under_ptrace = true},
                           &wait, &err) == WAIT_FAILED;
    int code = failed ? cli_fail(&err) : 0;

    if (debugging.gdb && !debugging.has_quit)
        waitpid(debugging.gdb, NULL, 0);
    supervisor_close(&supervisor);
    return code;
}

static int run_replay(int argc, char **argv)
{
    struct options options = {0};
    struct bytes input = {0};
    struct error err;

    parse_options(argc, argv, &options);
    int code = file_read(options.input_path, MAX_INPUT_SIZE, &input, &err) ? cli_fail(&err)
               : options.followed                                          ? debug(&options, input)
                                  : replay(&options, input);
    run_options_free(&options.run);
    free(input.data);
    return code;
}

const struct command replay_command = {
    .name = "replay",
    .summary = "run a program once, natively or under gdb, and show its output",
    .help = help,
    .run = run_replay,
};

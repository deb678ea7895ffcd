/* The options of every command that runs a target. */
#ifndef CLI_RUN_OPTIONS_H
#define CLI_RUN_OPTIONS_H

#include "cli/cli.h"
#include "guard/guard.h"
#include "trace/tracer.h"

#define MAX_MODULE_OPTIONS 64
#define MAX_WRITABLE_OPTIONS 64

/* Zeroed before the first option. */
struct run_options {
    struct tracer_options tracer;
    unsigned timeout_ms;       /* 0 without -t */
    bool timeout_is_cap;       /* -t MS+ */
    enum guard_use heap_guard; /* a command may set its default first */
    bool program_is_optional;  /* and this */
    const char *modules[MAX_MODULE_OPTIONS];
    const char *writable[MAX_WRITABLE_OPTIONS + 1];
    size_t n_writable;
};

enum {
    OPTION_TRACER = 256,
    OPTION_EXEC,
    OPTION_MODULE,
    OPTION_START_AT,
    OPTION_HEAP_GUARD,
    OPTION_DETECT,
    OPTION_WRITABLE,
    OPTION_NO_SANDBOX,
    OPTION_CALL,
    OPTION_SOCKET,
    OPTION_SYSROOT,
    OPTION_FIRST_OF_COMMAND, /* a command numbers its own long options from here */
};

#define RUN_SHORT_OPTIONS "t:m:e:f:"
/* clang-format off */
#define RUN_LONG_OPTIONS                                                                           \
    {"tracer", required_argument, NULL, OPTION_TRACER},                                            \
    {"exec", required_argument, NULL, OPTION_EXEC},                                                \
    {"start-at", required_argument, NULL, OPTION_START_AT},                                        \
    {"heap-guard", required_argument, NULL, OPTION_HEAP_GUARD},                                    \
    {"detect", required_argument, NULL, OPTION_DETECT},                                            \
    {"writable", required_argument, NULL, OPTION_WRITABLE},                                        \
    {"no-sandbox", no_argument, NULL, OPTION_NO_SANDBOX},                                          \
    {"call", required_argument, NULL, OPTION_CALL},                                                \
    {"socket", required_argument, NULL, OPTION_SOCKET},                                            \
    {"sysroot", required_argument, NULL, OPTION_SYSROOT},                                          \
    {"module", required_argument, NULL, OPTION_MODULE}
/* clang-format on */

#define RUN_OPTIONS_HELP                                                                           \
    "Running the target (@@ in ARGS is the input's path; without it, standard input):\n"           \
    "  --call FUNCTION         pass the input and its size to this function of a library or a\n"   \
    "                          program, or make calls such as 'parse(size, data, buffer(4096))'\n" \
    "  --socket KIND:PLACE     send the input to the server at tcp:PORT, udp:PORT or unix:PATH;\n" \
    "                          <<next>> in an input starts another message\n"                      \
    "  --sysroot DIR           run it with the loader, libraries and files of this other "         \
    "system's\n"                                                                                   \
    "                          tree (default: $QEMU_LD_PREFIX)\n"                                  \
    "  --tracer auto|pt|soft   Intel PT, or the translator that needs no PT (default: auto)\n"     \
    "  --exec auto|snapshot|fork|spawn\n"                                                          \
    "                          restore one process, fork one, or start a new one for each input\n" \
    "                          (default: auto, the fastest that gives the same results)\n"         \
    "  --start-at SYMBOL|ADDRESS\n"                                                                \
    "                          begin each run there (default: just before the input is touched)\n" \
    "  --module NAME           trace only this program or library; may be repeated\n"              \
    "  --heap-guard off|queue|always|auto\n"                                                       \
    "                          catch heap errors that do not crash: in one more run of each "      \
    "input\n"                                                                                      \
    "                          that is kept (the default of tmin), strictly in every run, or "     \
    "both\n"                                                                                       \
    "                          that and cheaply in every run (the default of fuzz)\n"              \
    "  --detect leaks|unset    also count as bugs memory leaks, or branches on heap memory that "  \
    "was\n"                                                                                        \
    "                          never written; may be repeated\n"                                   \
    "  -t MS                   time limit for one run\n"                                           \
    "  -m MB|none              limit on address space (default: stop a run at 2 GiB resident)\n"   \
    "  -e EXT                  give the input file this extension\n"                               \
    "  -f FILE                 put the input at this path\n"                                       \
    "  --writable PATH         let the target really change this file or folder; may be "          \
    "repeated\n"                                                                                   \
    "  --no-sandbox            let it change any file, signal any process and use the network\n"

/* Takes `option` if it is one of the above, and says whether it was. */
bool run_options_take(const struct command *command, struct run_options *options, int option,
                      const char *value);

/* Takes what follows the options as the target's command line. */
void run_options_finish(const struct command *command, struct run_options *options, int argc,
                        char **argv);

/*
 * Learns where a program that never exits comes to rest: from the seeds in and below `path`, but
 * for those in the folder `except`, which may be NULL.
 */
void run_options_learn_idle(struct run_options *options, const char *path, const char *except);
/* The same for commands that have one input, or only crashes: see idle_waits_learn_beside. Returns
 * whether it learnt any. */
bool run_options_learn_idle_beside(struct run_options *options, const struct bytes *input);

void run_options_free(struct run_options *options);

/* Says why "auto" stepped down, if it did. */
void run_options_report(const struct tracer_choice *choice);

#endif

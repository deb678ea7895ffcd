#include "target/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/environment.h"
#include "target/pins.h"
#include "target/program.h"
#include "target/sanitizer.h"
#include "target/sysroot.h"

#define LOOK_INTERVAL_US 100000
#define MAX_KEPT_DESCRIPTORS 16
#define LAST_WORDS_SIZE (64 << 10)

static int find_program(struct launch *launch, struct error *err)
{
    const char *name = launch->target.argv[0];
    const struct pins *pins = launch->target.pins;

    /* The campaign has checked its own, and what is at that path now does not matter. */
    if (pins_find(pins, name)) {
        launch->path = mem_strdup(name);
        return 0;
    }
    const char *root = launch->target.sysroot;
    char *file =
        root && file_is_within(name, root) ? sysroot_resolve(root, name + strlen(root)) : NULL;
    int result = (launch->target.call ? program_find_file : program_find)(file ? file : name,
                                                                          &launch->path, err);

    if (result == 0 && root)
        result = sysroot_check_loader(root, launch->path, err);
    /* A program may go by the name of the link that starts it. */
    if (result == 0 && file && !launch->target.call) {
        free(launch->path);
        launch->path = mem_strdup(name);
    }
    free(file);
    return result;
}

/* The path by which the target knows one of our files. It is never freed. */
static const char *as_seen_inside(const struct launch *launch, const char *path)
{
    return launch->target.sysroot ? sysroot_inside(launch->target.sysroot, path) : path;
}

static int open_call(struct launch *launch, struct error *err)
{
    char *file = launch_reach(launch, launch->path);
    int result = call_open(&launch->call, &launch->target, file, launch->path, err);

    free(file);
    return result;
}

static int open_input(struct launch *launch, struct error *err)
{
    const struct target *target = &launch->target;

    if (target->call && open_call(launch, err))
        return -1;
    if (target->socket &&
        client_open(target->socket, launch->sandbox, launch->show_output, &launch->client, err))
        return -1;
    launch->notes_reads |= target->idle.count > 0;
    enum input_default otherwise = call_needs_path(&launch->call) ? INPUT_IN_FILE
                                   : target->socket               ? INPUT_NONE
                                   : launch->inherits_stdin       ? INPUT_OUR_STDIN
                                                                  : INPUT_ON_STDIN;
    if (input_open(&launch->input, target, launch->sandbox, otherwise, err))
        return -1;
    if (target->call) {
        char *path = target->sysroot ? sysroot_inside(target->sysroot, launch->path)
                                     : mem_strdup(launch->path);
        call_set_paths(&launch->call, path, launch->input.path);
        free(path);
    }
    return 0;
}

/* A launcher may overwrite a sanitizer's options, and then only its report shows an error. */
static bool is_launcher(const struct launch *launch)
{
    char *file = launch_reach(launch, launch->path);
    bool result = file_starts_with(file, "#!");

    for (char *const *argument = launch->target.argv; *argument; argument++)
        result |= strstr(*argument, "SAN_OPTIONS=") != NULL;
    free(file);
    return result;
}

static int open_stderr(struct launch *launch, struct error *err)
{
    if (!launch->keeps_stderr)
        return 0;
    char *path = mem_printf("%s%s.stderr", sandbox_root(launch->sandbox),
                            sandbox_input_folder(launch->sandbox));
    launch->stderr_fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    int result = launch->stderr_fd < 0 ? error_errno(err, "cannot create %s", path) : 0;
    free(path);
    return result;
}

int launch_open(struct launch *launch, struct error *err)
{
    const struct target *target = &launch->target;

    launch->input = (struct input){.fd = -1, .folder_fd = -1};
    launch->stderr_fd = -1;
    launch->crash_exit_code = target_crash_exit_code(target);
    launch->n_replaced = pins_check(target->pins);
    if (find_program(launch, err) || sandbox_open(target, &launch->sandbox, err))
        return -1;
    pins_add(target->pins, launch->path);
    launch->keeps_stderr |= is_launcher(launch);
    return open_stderr(launch, err) || open_input(launch, err) ? -1 : 0;
}

void launch_close(struct launch *launch)
{
    if (launch->sandbox) {
        file_close(launch->stderr_fd);
        input_close(&launch->input);
    }
    call_close(&launch->call);
    client_close(launch->client);
    launch->client = NULL;
    sandbox_close(launch->sandbox);
    free(launch->path);
    launch->sandbox = NULL;
    launch->path = NULL;
}

bool launch_is_stale(struct launch *launch, bool at_once)
{
    struct pins *pins = launch->target.pins;

    if (pins && (at_once || clock_now_us() >= launch->next_look_us)) {
        launch->next_look_us = clock_now_us() + LOOK_INTERVAL_US;
        pins_check(pins);
    }
    return launch->is_spoilt || (pins && pins->n_replaced != launch->n_replaced);
}

int launch_renew(struct launch *launch, struct error *err)
{
    launch->n_replaced = pins_check(launch->target.pins);
    launch->is_spoilt = false;
    input_drop(&launch->input);
    client_leave_sandbox(launch->client);
    file_close(launch->stderr_fd);
    launch->stderr_fd = -1;
    return sandbox_renew(launch->sandbox, err) ? -1 : open_stderr(launch, err);
}

int launch_feed(struct launch *launch, struct bytes input, struct error *err)
{
    bool is_intact = input_is_intact(&launch->input), is_in_overlay = launch->target.input_path;

    if (!is_intact)
        input_drop(&launch->input);
    /* A file of -f that was renamed leaves the scratch space as full as it was. */
    if ((is_in_overlay && !is_intact) || sandbox_is_dirty(launch->sandbox))
        launch->is_spoilt = !sandbox_clean(launch->sandbox);
    if (launch->keeps_stderr && ftruncate(launch->stderr_fd, 0))
        return error_errno(err, "cannot empty the target's standard error");
    if (launch->target.call && call_feed(&launch->call, input, err))
        return -1;
    if ((launch->input.path || !launch->target.call) && input_write(&launch->input, input, err))
        return -1;
    if (launch->target.socket)
        client_feed(launch->client, input);
    if (launch->notes_reads)
        input_mark_unread(&launch->input);
    if (is_in_overlay)
        sandbox_mark(launch->sandbox);
    return 0;
}

void launch_rewind(struct launch *launch)
{
    sandbox_forget(launch->sandbox);
    launch->is_spoilt = !sandbox_clean(launch->sandbox);
}

int launch_enter(const struct launch *launch, const int *kept, size_t n_kept)
{
    int all[MAX_KEPT_DESCRIPTORS] = {launch->input.stdin_fd, launch->stderr_fd,
                                     launch->preload ? launch->preload->fd : -1,
                                     launch->call.driver.fd, launch->call.shared.fd};
    const size_t n_own = 5;

    for (size_t i = 0; i < n_kept; i++)
        all[n_own + i] = kept[i];
    if (!launch->show_output) {
        int null = open("/dev/null", O_RDWR | O_CLOEXEC);
        dup2(null, STDOUT_FILENO);
        dup2(null, STDERR_FILENO);
    }
    return sandbox_enter(launch->sandbox, all, n_own + n_kept);
}

static void set_limits(const struct launch *launch, struct launch_mode mode)
{
    /* One byte, not none: that is also the value at which Linux starts no core_pattern helper. */
    struct rlimit core = {1, 1};
    struct rlimit memory;
    uint64_t for_preload = mode.preloads ? launch->preload->reserved_bytes : 0;

    setrlimit(RLIMIT_CORE, &core);
    if (launch->target.memory_limit_mb && (!mode.preloads || for_preload) &&
        getrlimit(RLIMIT_AS, &memory) == 0) {
        uint64_t wanted =
            (launch->target.memory_limit_mb << 20) + launch->reserved_bytes + for_preload;
        memory.rlim_max = MIN(memory.rlim_max, wanted + SNAPSHOT_SIZE);
        memory.rlim_cur = MIN(memory.rlim_max, wanted);
        setrlimit(RLIMIT_AS, &memory);
    }
    /*
     * The same addresses in every process keep runs repeatable and caches warm. A container may
     * refuse this, which costs speed only.
     */
    personality((unsigned long)personality(0xffffffff) | ADDR_NO_RANDOMIZE);
}

static void set_environment(const struct launch *launch, struct launch_mode mode)
{
    const struct preload *preload = mode.preloads ? launch->preload : NULL;
    strings settings = environment_for(
        &launch->target,
        (struct environment_options){
            .preload = preload && preload->path ? as_seen_inside(launch, preload->path) : NULL,
            .is_under_ptrace = mode.is_under_ptrace});

    /* The sandbox hides the host's descriptors, but the parent has this one too. */
    if (preload)
        array_push(&settings,
                   mem_printf("%s=/proc/%d/fd/%d", preload->variable, (int)getppid(), preload->fd));
    for (size_t i = 0; i < settings.count; i++)
        putenv(settings.items[i]);
    array_free(&settings);
    if (mode.bind_now)
        setenv("LD_BIND_NOW", "1", 0);
}

/* A program from outside is opened before the root changes, and so keeps its name in /proc. */
static int execute_in_tree(const struct launch *launch, const char *program)
{
    const char *root = launch->target.sysroot;
    bool is_in_tree = file_is_within(program, root);
    int fd = !is_in_tree && file_starts_with(program, "\177ELF") ? open(program, O_PATH | O_CLOEXEC)
                                                                 : -1;
    char **argv = launch->input.argv;

    if (sysroot_enter(root))
        return errno;
    if (file_is_within(argv[0], root))
        argv[0] = sysroot_inside(root, argv[0]);
    if (fd >= 0)
        fexecve(fd, argv, environ);
    else
        execv(sysroot_inside(root, program), argv);
    return errno;
}

int launch_exec(const struct launch *launch, struct launch_mode mode)
{
    int stdin_fd = launch->input.stdin_fd;
    sigset_t none;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(stdin_fd < 0 ? open("/dev/null", O_RDWR | O_CLOEXEC) : stdin_fd, STDIN_FILENO);
    fcntl(STDIN_FILENO, F_SETFD, 0);
    if (launch->keeps_stderr)
        dup2(launch->stderr_fd, STDERR_FILENO);
    set_environment(launch, mode);
    /* A write beyond `ulimit -f` fails as on a full disk, and is no crash of the program's. */
    for (int number = 1; number < NSIG; number++)
        signal(number, number == SIGXFSZ ? SIG_IGN : SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    const char *program =
        mode.preloads && launch->preload->program ? launch->preload->program : launch->path;
    if (launch->target.call)
        program = call_prepare_exec(&launch->call, program, as_seen_inside(launch, program));
    set_limits(launch, mode);
    if (launch->target.sysroot)
        return execute_in_tree(launch, program);
    execv(program, launch->input.argv);
    return errno;
}

int launch_explain_entry(const struct launch *launch, int entry_errno, struct error *err)
{
    errno = entry_errno;
    error_errno(err, "cannot start %s in its working folder and sandbox", launch->path);
    return error_remedy(err,
                        "check that you may enter that folder; --no-sandbox runs it unconfined");
}

char *launch_reach(const struct launch *launch, const char *path)
{
    const struct pin *pin = launch ? pins_find(launch->target.pins, path) : NULL;

    if (pin && pin->fd >= 0)
        return mem_printf("/proc/self/fd/%d", pin->fd);
    return mem_printf("%s%s", launch ? sandbox_root(launch->sandbox) : "", path);
}

char *launch_last_words(const struct launch *launch)
{
    struct stat st = {0};

    fstat(launch->stderr_fd, &st);
    off_t size = MIN(st.st_size, LAST_WORDS_SIZE);
    char *text = mem_alloc((size_t)size + 1, 1);
    for (ssize_t left = size ? pread(launch->stderr_fd, text, (size_t)size, st.st_size - size) : 0;
         left > 0; left--)
        if (!text[left - 1])
            text[left - 1] = ' ';
    return text;
}

static void pass_stderr_on(const struct launch *launch)
{
    char chunk[4096];
    ssize_t size;

    for (off_t at = 0; (size = pread(launch->stderr_fd, chunk, sizeof(chunk), at)) > 0; at += size)
        file_write_all(STDERR_FILENO, chunk, (size_t)size);
}

void launch_judge(const struct launch *launch, struct ending *ending)
{
    bool is_crash = ending->status == launch->crash_exit_code;

    if (launch->keeps_stderr && launch->show_output)
        pass_stderr_on(launch);
    if (launch->keeps_stderr && ending->outcome == OUTCOME_EXITED) {
        char *text = launch_last_words(launch);
        is_crash |= sanitizer_find_report(text, environment_detects_leaks(&launch->target)) != NULL;
        free(text);
    }
    if (ending->outcome == OUTCOME_EXITED && is_crash) {
        ending->outcome = OUTCOME_CRASHED;
        ending->status = 0;
    }
}

int launch_explain(const struct launch *launch, int launch_errno, struct error *err)
{
    errno = launch_errno;
    if (launch_errno)
        error_errno(err, "cannot execute %s", launch->path);
    else
        error_set(err, "%s was killed while Linux loaded it", launch->path);

    if (launch_errno == ENOENT && access(launch->path, F_OK) == 0)
        return error_remedy(
            err, "the file is there, but the loader that it asks for is not;\n"
                 "`readelf -l` names it as the program interpreter: install it, or give\n"
                 "--sysroot the tree of the system that the program is from");
    if (launch_errno == EAGAIN)
        return error_remedy(err, "raise `ulimit -u`, or end some other processes");
    if (launch->target.memory_limit_mb && (launch_errno == ENOMEM || launch_errno == 0))
        return error_remedy(err, "raise the memory limit given with -m");
    return error_remedy(err, "check that the file is whole and that it starts by hand");
}

#include "target/sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strings.h"
#include "target/environment.h"
#include "target/sandbox/landlock.h"
#include "target/sandbox/mirror.h"
#include "target/sandbox/mounts.h"
#include "target/sandbox/scratch.h"
#include "target/sandbox/seccomp.h"
#include "target/socket/endpoint.h"
#include "target/sysroot.h"

/* What root needs to read every file, to unpack an archive, and to become another user. */
#define KEPT_CAPABILITIES                                                                          \
    (1U << CAP_DAC_OVERRIDE | 1U << CAP_CHOWN | 1U << CAP_FOWNER | 1U << CAP_FSETID |              \
     1U << CAP_KILL | 1U << CAP_SETUID | 1U << CAP_SETGID | 1U << CAP_NET_BIND_SERVICE |           \
     1U << CAP_SYS_CHROOT)
#define MIRROR "/cwd"

struct sandbox {
    const struct target *target;
    char *cwd, *input_path, *socket_path; /* canonical */
    char *folder;                         /* ours, which holds the input's folder and any mirror */
    char *input_folder;
    char root[40];

    struct view *view;
    struct scratch scratch;
    struct mirror *mirror;
    bool mirrors_cwd, mirrors_temp;
    struct landlock landlock;
    bool has_seccomp;
    char gaps[512];
};

static const char *temp_folder(void)
{
    const char *chosen = getenv("TMPDIR");

    return chosen && chosen[0] ? chosen : "/tmp";
}

static int make_folder(struct sandbox *sandbox, struct error *err)
{
    const char *parent = getenv("AFL_TMPDIR");

    /* In memory if possible: the input is written for every run. */
    if (!parent)
        parent = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : temp_folder();
    char *real = realpath(parent, NULL);
    char *folder = mem_printf("%s/ptortoise-XXXXXX", real ? real : parent);
    free(real);
    if (!mkdtemp(folder)) {
        free(folder);
        error_errno(err, "cannot create a scratch folder in %s", parent);
        return error_remedy(err, "set AFL_TMPDIR to a folder that you can write to");
    }
    sandbox->folder = folder;
    sandbox->input_folder = mem_printf("%s/in", folder);
    return 0;
}

/* Gives a file that need not exist by its canonical folder, or NULL if there is no such folder. */
static char *in_real_folder(const struct sandbox *sandbox, const char *name)
{
    const char *root = sandbox->target->sysroot;
    char *path =
             root && name[0] == '/' ? sysroot_place(root, name) : file_absolute(name, sandbox->cwd),
         *folder = file_folder(path);
    char *real = realpath(folder, NULL),
         *result = real ? file_absolute(file_name(path), real) : NULL;

    free(real);
    free(folder);
    free(path);
    return result;
}

static int resolve_socket(struct sandbox *sandbox, struct error *err)
{
    struct endpoint endpoint;

    if (endpoint_parse(sandbox->target->socket, &endpoint, err))
        return -1;
    /* The server may make the folder itself. */
    if (endpoint.kind == ENDPOINT_UNIX &&
        !(sandbox->socket_path = in_real_folder(sandbox, endpoint.name)))
        sandbox->socket_path = file_absolute(endpoint.name, sandbox->cwd);
    return 0;
}

static int resolve_paths(struct sandbox *sandbox, struct error *err)
{
    const struct target *target = sandbox->target;

    if (!(sandbox->cwd = realpath(target->cwd ? target->cwd : ".", NULL))) {
        error_errno(err, "cannot run the target in %s", target->cwd ? target->cwd : "this folder");
        return error_remedy(err, "change to a folder that exists");
    }
    for (const char *const *path = target->writable; path && *path; path++) {
        if (access(*path, F_OK)) {
            error_errno(err, "cannot use --writable %s", *path);
            return error_remedy(err, "name a file or a folder that exists");
        }
    }
    if (target->sysroot && !file_exists(target->sysroot, ".")) {
        error_errno(err, "cannot use the tree %s", target->sysroot);
        return error_remedy(
            err, "put it back, or name its new place with --sysroot and give the program again");
    }
    if (target->socket && resolve_socket(sandbox, err))
        return -1;
    if (!target->input_path || (sandbox->input_path = in_real_folder(sandbox, target->input_path)))
        return 0;
    char *path = file_absolute(target->input_path, sandbox->cwd);
    error_errno(err, "cannot write the input to %s", path);
    free(path);
    return error_remedy(err, "name a file in a folder that exists, and that you can write to");
}

/* Adds the folder that holds `path`, or the nearest one above it that exists. */
static void add_folder_of(strings *list, const char *path)
{
    char *folder = file_folder(path), *real;

    while (!(real = realpath(folder, NULL)) && strcmp(folder, "/") != 0) {
        char *above = file_folder(folder);
        free(folder);
        folder = above;
    }
    array_push(list, real ? real : mem_strdup("/"));
    free(folder);
}

static void add_existing(strings *list, const char *const *folders, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *real = realpath(folders[i], NULL);
        if (real)
            array_push(list, real);
    }
}

static strings list_overlaid(const struct sandbox *sandbox)
{
    const char *const folders[] = {sandbox->cwd, "/tmp", "/var/tmp", "/dev/shm", temp_folder()};
    static const char *const for_servers[] = {"/run",       "/var/run", "/var/log",
                                              "/var/cache", "/var/lib", "/var/spool"};
    strings list = {0};

    add_existing(&list, folders, COUNT_OF(folders));
    if (sandbox->target->socket)
        add_existing(&list, for_servers, COUNT_OF(for_servers));
    if (sandbox->target->sysroot)
        array_push(&list, mem_strdup(sandbox->target->sysroot));
    if (sandbox->socket_path)
        add_folder_of(&list, sandbox->socket_path);
    add_folder_of(&list, sandbox->folder);
    if (sandbox->input_path)
        add_folder_of(&list, sandbox->input_path);
    return list;
}

static bool is_writable(const struct sandbox *sandbox, const char *path)
{
    for (const char *const *open = sandbox->target->writable; open && *open; open++)
        if (file_is_within(path, *open))
            return true;
    return false;
}

static bool is_scratch(const struct sandbox *sandbox, const char *path)
{
    return view_overlays(sandbox->view, path) && !is_writable(sandbox, path);
}

static bool lies_in_scratch(const struct sandbox *sandbox, const char *path)
{
    char *folder = file_folder(path);
    bool result = view_overlays(sandbox->view, folder) && !is_writable(sandbox, path);

    free(folder);
    return result;
}

/* What a target in another system's tree gets from this machine, unless the tree has it. */
static strings list_lent(const struct sandbox *sandbox)
{
    const struct target *target = sandbox->target;
    const char *const folders[] = {"/tmp",          "/var/tmp",   temp_folder(),
                                   target->sysroot, sandbox->cwd, sandbox->folder};
    strings list = sysroot_list_named(target);

    add_existing(&list, folders, COUNT_OF(folders));
    if (target->argv[0][0] == '/')
        add_folder_of(&list, target->argv[0]);
    if (sandbox->input_path)
        add_folder_of(&list, sandbox->input_path);
    if (sandbox->socket_path)
        add_folder_of(&list, sandbox->socket_path);
    return list;
}

/* Returns whether the replaced files that are pinned all have their places. */
static bool open_view(struct sandbox *sandbox, struct error *why)
{
    const struct pins *pins = sandbox->target->pins;
    strings overlaid = list_overlaid(sandbox);
    size_t first_for_pins = overlaid.count;

    for (size_t i = 0; pins && i < pins->list.count; i++)
        if (pins->list.items[i].is_replaced)
            add_folder_of(&overlaid, pins->list.items[i].path);
    array_reserve(&overlaid, overlaid.count + 1);
    struct view_plan plan = {overlaid.items, sandbox->target->writable, sandbox->folder, pins,
                             .sysroot = sandbox->target->sysroot};
    if (plan.sysroot)
        plan.lent = list_lent(sandbox);
    if (view_open(&plan, &sandbox->view, why) == 0)
        snprintf(sandbox->root, sizeof(sandbox->root), "/proc/%d/fd/%d", (int)getpid(),
                 sandbox->view->root);

    strings_free(&plan.lent);
    bool keeps_pins = true;
    for (size_t i = 0; i < overlaid.count; i++) {
        keeps_pins &= i < first_for_pins || is_scratch(sandbox, overlaid.items[i]);
        free(overlaid.items[i]);
    }
    array_free(&overlaid);
    return keeps_pins;
}

static int open_mirror(struct sandbox *sandbox, struct error *err)
{
    char *temp = realpath(temp_folder(), NULL),
         *base = mem_printf("%s%s" MIRROR, sandbox->root, sandbox->folder);
    int result = 0;

    sandbox->mirrors_cwd =
        !view_overlays(sandbox->view, sandbox->cwd) && !is_writable(sandbox, sandbox->cwd);
    sandbox->mirrors_temp =
        temp && !view_overlays(sandbox->view, temp) && !is_writable(sandbox, temp);
    if (sandbox->mirrors_cwd || sandbox->mirrors_temp)
        result = mirror_open(base, sandbox->cwd, sandbox->input_path, &sandbox->mirror, err);
    free(base);
    free(temp);
    return result;
}

static void allow(const struct sandbox *sandbox, const char *path)
{
    char *seen = mem_printf("%s%s", sandbox->root, path);
    int fd = open(seen, O_PATH | O_CLOEXEC);

    landlock_allow(&sandbox->landlock, fd);
    file_close(fd);
    free(seen);
}

static void write_rules(struct sandbox *sandbox)
{
    sandbox->landlock = landlock_create(sandbox->view);
    allow(sandbox, sandbox->folder);
    for (size_t i = 0; sandbox->view && i < sandbox->view->overlays.count; i++)
        allow(sandbox, sandbox->view->overlays.items[i].folder);
    for (const char *const *path = sandbox->target->writable; path && *path; path++)
        allow(sandbox, *path);
    for (const char *const *path = harmless_devices; *path; path++)
        allow(sandbox, *path);
}

static void add_gap(struct sandbox *sandbox, bool is_open, const char *what)
{
    size_t length = strlen(sandbox->gaps);

    if (is_open)
        snprintf(sandbox->gaps + length, sizeof(sandbox->gaps) - length, "%s%s",
                 length ? ", " : "the target can ", what);
}

static void find_gaps(struct sandbox *sandbox, const char *why_no_view)
{
    bool has_landlock = sandbox->landlock.ruleset >= 0;

    add_gap(sandbox, !sandbox->view && !has_landlock, "change files outside its scratch folder");
    add_gap(sandbox, !sandbox->view && has_landlock, "change the modes and times of files");
    add_gap(sandbox, !sandbox->landlock.stops_signals && !sandbox->has_seccomp,
            "signal other processes");
    add_gap(sandbox, !sandbox->view && !sandbox->has_seccomp, "reach the network");
    size_t length = strlen(sandbox->gaps);
    if (!sandbox->view)
        snprintf(sandbox->gaps + length, sizeof(sandbox->gaps) - length, " (%.200s)", why_no_view);
}

static int explain_no_view(const struct target *target, const char *why, struct error *err)
{
    error_set(err, "%s needs the sandbox's namespaces: %s",
              target->socket ? "--socket" : "--sysroot",
              target->unconfined ? "--no-sandbox turns them off" : why);
    return error_remedy(
        err, "%s",
        target->unconfined ? "leave it out; --writable PATH opens up a folder"
                           : "a plain user needs user namespaces, and a container must allow them; "
                             "`ptortoise doctor` checks that");
}

/* The client must never reach a real server's file. */
static int check_socket_path(const struct sandbox *sandbox, struct error *err)
{
    strings folder = {0};

    add_folder_of(&folder, sandbox->socket_path);
    bool is_private =
        is_scratch(sandbox, folder.items[0]) && !is_writable(sandbox, sandbox->socket_path);
    strings_free(&folder);
    if (is_private)
        return 0;
    error_set(err, "%s would be the machine's own, since its folder is not scratch space",
              sandbox->socket_path);
    return error_remedy(err, "have the server listen in its working folder or in /tmp, outside all "
                             "that --writable names");
}

static int build(struct sandbox *sandbox, struct error *err)
{
    const struct target *target = sandbox->target;
    struct error why_no_view = {.cause = ""};

    mkdir(sandbox->folder, 0700);
    if (target->unconfined ? target->pins && target->pins->n_replaced
                           : !open_view(sandbox, &why_no_view))
        return pins_explain_loss(target->pins, err);
    if ((target->socket || target->sysroot) && !sandbox->view)
        return explain_no_view(target, why_no_view.cause, err);
    if (sandbox->socket_path && check_socket_path(sandbox, err))
        return -1;
    /* The view holds the folder by itself, so nothing is left behind however we end. */
    if (lies_in_scratch(sandbox, sandbox->folder))
        rmdir(sandbox->folder);
    char *input_folder = mem_printf("%s%s", sandbox->root, sandbox->input_folder);
    int result = file_make_dirs(input_folder, err);
    free(input_folder);
    if (result || target->unconfined)
        return result;
    write_rules(sandbox);
    sandbox->has_seccomp = seccomp_is_available();
    find_gaps(sandbox, why_no_view.cause);
    return open_mirror(sandbox, err);
}

static void demolish(struct sandbox *sandbox)
{
    mirror_close(sandbox->mirror);
    scratch_forget(&sandbox->scratch);
    view_close(sandbox->view);
    file_close(sandbox->landlock.ruleset);
    if (sandbox->folder)
        file_remove_tree(sandbox->folder);
    sandbox->mirror = NULL;
    sandbox->view = NULL;
    sandbox->landlock.ruleset = -1;
    sandbox->root[0] = sandbox->gaps[0] = '\0';
}

int sandbox_open(const struct target *target, struct sandbox **out, struct error *err)
{
    struct sandbox *sandbox = mem_alloc(1, sizeof(*sandbox));

    sandbox->target = target;
    sandbox->landlock.ruleset = -1;
    if (resolve_paths(sandbox, err) || make_folder(sandbox, err) || build(sandbox, err)) {
        sandbox_close(sandbox);
        return -1;
    }
    *out = sandbox;
    return 0;
}

void sandbox_close(struct sandbox *sandbox)
{
    if (!sandbox)
        return;
    demolish(sandbox);
    free(sandbox->cwd);
    free(sandbox->input_path);
    free(sandbox->socket_path);
    free(sandbox->folder);
    free(sandbox->input_folder);
    free(sandbox);
}

int sandbox_renew(struct sandbox *sandbox, struct error *err)
{
    demolish(sandbox);
    return build(sandbox, err);
}

const char *sandbox_gaps(const struct sandbox *sandbox)
{
    return sandbox->gaps;
}

const char *sandbox_root(const struct sandbox *sandbox)
{
    return sandbox->root;
}

const char *sandbox_input_folder(const struct sandbox *sandbox)
{
    return sandbox->input_folder;
}

const char *sandbox_input_path(const struct sandbox *sandbox)
{
    return sandbox->input_path;
}

bool sandbox_shares_input(const struct sandbox *sandbox)
{
    return sandbox->input_path && !lies_in_scratch(sandbox, sandbox->input_path);
}

const char *sandbox_socket_path(const struct sandbox *sandbox)
{
    return sandbox->socket_path;
}

size_t sandbox_make_sockets(const struct sandbox *sandbox, int family, int type, int *fds,
                            size_t count)
{
    return view_make_sockets(sandbox->view, family, type, fds, count);
}

bool sandbox_is_dirty(const struct sandbox *sandbox)
{
    return sandbox->mirror ||
           (sandbox->view && scratch_has_changed(&sandbox->scratch, sandbox->view));
}

bool sandbox_clean(struct sandbox *sandbox)
{
    if (sandbox->mirror)
        mirror_clean(sandbox->mirror);
    return !sandbox->view || scratch_clean(&sandbox->scratch, sandbox->view, sandbox->input_path);
}

void sandbox_mark(struct sandbox *sandbox)
{
    if (sandbox->view)
        scratch_mark(&sandbox->scratch, sandbox->view);
}

void sandbox_keep(struct sandbox *sandbox)
{
    if (sandbox->mirror)
        mirror_keep(sandbox->mirror);
    if (sandbox->view)
        scratch_keep(&sandbox->scratch, sandbox->view);
}

void sandbox_forget(struct sandbox *sandbox)
{
    scratch_forget(&sandbox->scratch);
}

/* In a user namespace of its own, a plain user has all capabilities, and keeps at most one. */
static int drop_capabilities(const struct sandbox *sandbox)
{
    const struct target *target = sandbox->target;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {{0}};

    if (syscall(SYS_capget, &header, sets))
        return -1;
    uint32_t wanted = KEPT_CAPABILITIES;
    /*
     * The supervisor needs it under that rule, and to look into a target that has become another
     * user, as servers do. It cannot have more than the target, which opens its files. Landlock
     * keeps both from using it on strangers.
     */
    if (target->socket || sandbox->landlock.ruleset >= 0 ||
        file_starts_with("/proc/sys/kernel/yama/ptrace_scope", "2"))
        wanted |= 1U << CAP_SYS_PTRACE;
    /* This one is handed down to the target, for the same reason. */
    uint32_t ambient = target->sysroot && geteuid() != 0 ? 1U << CAP_SYS_CHROOT : 0;
    uint32_t kept = geteuid() == 0 ? sets[0].permitted & wanted : ambient;
    /* An exec that would give root a capability back also turns address randomisation on again. */
    for (unsigned number = 0; prctl(PR_CAPBSET_READ, number) >= 0; number++)
        if (!((uint64_t)kept >> number & 1))
            prctl(PR_CAPBSET_DROP, number);
    sets[0] = (struct __user_cap_data_struct){
        .effective = kept, .permitted = kept, .inheritable = ambient};
    sets[1] = (struct __user_cap_data_struct){0};
    /* Or root would have them all again after exec. */
    return syscall(SYS_capset, &header, sets) ||
                   (ambient && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_SYS_CHROOT, 0, 0)) ||
                   prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
               ? -1
               : 0;
}

static int move_in(const struct sandbox *sandbox)
{
    char *mirrored = mem_printf("%s" MIRROR "%s", sandbox->folder, sandbox->cwd);
    char *temp = mem_printf("%s" MIRROR MIRROR_TEMP, sandbox->folder);
    int result = chdir(sandbox->mirrors_cwd ? mirrored : sandbox->cwd);

    if (sandbox->target->cwd || sandbox->mirrors_cwd)
        setenv("PWD", sandbox->mirrors_cwd ? mirrored : sandbox->target->cwd, 1);
    if (sandbox->mirrors_temp)
        setenv("TMPDIR", temp, 1);
    free(temp);
    free(mirrored);
    return result;
}

/* A copy of the host's descriptors would keep its locks and pipes open. */
static void close_descriptors(const int *kept, size_t n_kept)
{
    for (int from = STDERR_FILENO + 1;;) {
        int next = INT32_MAX;
        for (size_t i = 0; i < n_kept; i++)
            if (kept[i] >= from)
                next = MIN(next, kept[i]);
        if (next > from)
            close_range((unsigned)from, (unsigned)next - 1, 0);
        if (next == INT32_MAX)
            return;
        from = next + 1;
    }
}

/* Without a file system of our own, this is the only bound on what a run writes. */
static void limit_file_size(void)
{
    struct rlimit size;

    getrlimit(RLIMIT_FSIZE, &size);
    size.rlim_cur = MIN(size.rlim_cur, SCRATCH_BYTES);
    setrlimit(RLIMIT_FSIZE, &size);
}

int sandbox_enter(const struct sandbox *sandbox, const int *kept, size_t n_kept)
{
    bool confines = !sandbox->target->unconfined;

    if ((sandbox->view && view_enter(sandbox->view)) || move_in(sandbox))
        return -1;
    /* For a program that opens /dev/stdout. */
    landlock_allow(&sandbox->landlock, STDOUT_FILENO);
    landlock_allow(&sandbox->landlock, STDERR_FILENO);
    if (confines && (drop_capabilities(sandbox) || landlock_enforce(&sandbox->landlock)))
        return -1;
    close_descriptors(kept, n_kept);
    if (confines && !sandbox->view)
        limit_file_size();
    if (!sandbox->has_seccomp)
        return 0;
    if (seccomp_keep_dumpable() ||
        (!environment_forbids_ptrace(sandbox->target) && seccomp_hide_debugger()) ||
        (!sandbox->view && seccomp_deny_network()))
        return -1;
    return sandbox->landlock.stops_signals ? 0 : seccomp_scope_signals();
}

void sandbox_abandon(const struct sandbox *sandbox)
{
    file_remove_tree(sandbox->folder);
}

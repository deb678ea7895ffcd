#include "target/sandbox/view.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "target/sandbox/mounts.h"

#define BUILDER_STACK_SIZE (512 << 10)

/* In the order in which they are entered. */
static const char *const namespace_names[VIEW_NAMESPACES] = {"user", "mnt", "net", "ipc"};
#define USER_NAMESPACE 0
#define NET_NAMESPACE 2

struct builder {
    const struct view_plan *plan;
    struct view *view;
    struct error *err;
    bool has_user_namespace;
    uid_t uid;
    gid_t gid;
    int result;
};

static int write_text(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    int result = fd < 0 ? -1 : file_write_all(fd, text, strlen(text));

    if (fd >= 0)
        close(fd);
    return result;
}

/* The target keeps its user and group. */
static int map_ids(uid_t uid, gid_t gid)
{
    char users[32], groups[32];

    snprintf(users, sizeof(users), "%u %u 1", uid, uid);
    snprintf(groups, sizeof(groups), "%u %u 1", gid, gid);
    return write_text("/proc/self/uid_map", users) || write_text("/proc/self/setgroups", "deny") ||
           write_text("/proc/self/gid_map", groups);
}

/* For a program that talks to itself. Without it, that fails as all networking does. */
static void raise_loopback(void)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return;
    ioctl(fd, SIOCSIFFLAGS, &loopback);
    close(fd);
}

/* These belong to the new namespace. A server can take any port, and take it again at once. */
static void free_ports(void)
{
    write_text("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    write_text("/proc/sys/net/ipv4/tcp_max_tw_buckets", "0");
}

static int build(struct builder *builder)
{
    struct view *view = builder->view;

    if (builder->has_user_namespace && map_ids(builder->uid, builder->gid))
        return error_errno(builder->err, "cannot map the user into a namespace");
    for (int i = !builder->has_user_namespace; i < VIEW_NAMESPACES; i++) {
        char path[32];
        snprintf(path, sizeof(path), "/proc/self/ns/%s", namespace_names[i]);
        if ((view->namespaces[i] = open(path, O_RDONLY | O_CLOEXEC)) < 0)
            return error_errno(builder->err, "cannot open %s", path);
    }
    raise_loopback();
    free_ports();
    if (mounts_arrange(builder->plan, view, builder->err))
        return -1;
    view->root = open("/", O_PATH | O_CLOEXEC);
    return view->root < 0 ? error_errno(builder->err, "cannot open /") : 0;
}

static int run_builder(void *argument)
{
    struct builder *builder = argument;

    builder->result = build(builder);
    return 0;
}

/* The child shares our memory and descriptors while we wait: a function call in other namespaces.
 */
static int call_in_child(int (*function)(void *), void *argument, int flags)
{
    char *stack = mem_resize(NULL, BUILDER_STACK_SIZE, 1);
    sigset_t all, before;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = clone(function, stack + BUILDER_STACK_SIZE,
                      CLONE_VM | CLONE_VFORK | CLONE_FILES | flags, argument);
    if (pid > 0)
        waitpid(pid, NULL, __WALL);
    sigprocmask(SIG_SETMASK, &before, NULL);
    free(stack);
    return pid < 0 ? -1 : 0;
}

static int build_in_child(struct builder *builder)
{
    const int flags = CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC;
    int failed = call_in_child(run_builder, builder, flags);

    if (failed && errno == EPERM) {
        builder->has_user_namespace = true;
        failed = call_in_child(run_builder, builder, flags | CLONE_NEWUSER);
    }
    return failed ? error_errno(builder->err, "cannot create namespaces") : builder->result;
}

int view_open(const struct view_plan *plan, struct view **out, struct error *err)
{
    struct view *view = mem_alloc(1, sizeof(*view));
    struct builder builder = {plan, view, err, .uid = geteuid(), .gid = getegid(), .result = -1};

    *view = (struct view){.namespaces = {-1, -1, -1, -1}, .root = -1, .scratch = -1};
    if (build_in_child(&builder)) {
        view_close(view);
        return -1;
    }
    *out = view;
    return 0;
}

void view_close(struct view *view)
{
    if (!view)
        return;
    for (size_t i = 0; i < view->overlays.count; i++) {
        close(view->overlays.items[i].upper);
        close(view->overlays.items[i].context);
        free(view->overlays.items[i].folder);
    }
    array_free(&view->overlays);
    file_close(view->root);
    file_close(view->scratch);
    for (int i = 0; i < VIEW_NAMESPACES; i++)
        file_close(view->namespaces[i]);
    free(view);
}

bool view_overlays(const struct view *view, const char *folder)
{
    for (size_t i = 0; view && i < view->overlays.count; i++)
        if (strcmp(folder, view->overlays.items[i].folder) == 0)
            return true;
    return false;
}

struct socket_order {
    const struct view *view;
    int family, type, *fds;
    size_t wanted, made;
};

static int make_sockets(void *argument)
{
    struct socket_order *order = argument;
    const int *namespaces = order->view->namespaces;

    if ((namespaces[USER_NAMESPACE] >= 0 && setns(namespaces[USER_NAMESPACE], 0)) ||
        setns(namespaces[NET_NAMESPACE], 0))
        return 1;
    while (order->made < order->wanted &&
           (order->fds[order->made] =
                socket(order->family, order->type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) >= 0)
        order->made++;
    return 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the child writes there */
size_t view_make_sockets(const struct view *view, int family, int type, int *fds, size_t count)
{
    struct socket_order order = {view, family, type, fds, .wanted = count};

    call_in_child(make_sockets, &order, 0);
    return order.made;
}

int view_enter(const struct view *view)
{
    for (int i = 0; i < VIEW_NAMESPACES; i++)
        if (view->namespaces[i] >= 0 && setns(view->namespaces[i], 0))
            return -1;
    return 0;
}

#include "target/sandbox/seccomp.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, (action))
#define RETURN_IF(value, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (value), 0, 1), RETURN(action)
#define RETURN_UNLESS(value, action)                                                               \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (value), 1, 0), RETURN(action)

static int install(struct sock_filter *filter, size_t length, unsigned flags)
{
    struct sock_fprog program = {(unsigned short)length, filter};

    /* Without this flag, older kernels slow the process down against Spectre. */
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_SPEC_ALLOW | flags, &program);
}

bool seccomp_is_available(void)
{
    uint32_t action = SECCOMP_RET_USER_NOTIF;

    return syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0;
}

int seccomp_deny_network(void)
{
    struct sock_filter filter[] = {
        LOAD(nr),
        RETURN_IF(SYS_io_uring_setup, SECCOMP_RET_ERRNO | ENOSYS), /* it can make sockets too */
        RETURN_UNLESS(SYS_socket, SECCOMP_RET_ALLOW),
        LOAD(args[0]),
        RETURN_IF(AF_UNIX, SECCOMP_RET_ALLOW),
        RETURN(SECCOMP_RET_ERRNO | EACCES),
    };

    return install(filter, COUNT_OF(filter), 0);
}

int seccomp_keep_dumpable(void)
{
    struct sock_filter filter[] = {
        LOAD(nr),
        RETURN_UNLESS(SYS_prctl, SECCOMP_RET_ALLOW),
        LOAD(args[0]),
        RETURN_UNLESS(PR_SET_DUMPABLE, SECCOMP_RET_ALLOW),
        LOAD(args[1]),
        RETURN_UNLESS(0, SECCOMP_RET_ALLOW),
        RETURN(SECCOMP_RET_ERRNO | 0),
    };

    return install(filter, COUNT_OF(filter), 0);
}

int seccomp_hide_debugger(void)
{
    struct sock_filter filter[] = {
        LOAD(nr),
        RETURN_UNLESS(SYS_ptrace, SECCOMP_RET_ALLOW),
        LOAD(args[0]),
        RETURN_UNLESS(PTRACE_TRACEME, SECCOMP_RET_ALLOW),
        RETURN(SECCOMP_RET_ERRNO | 0),
    };

    return install(filter, COUNT_OF(filter), 0);
}

/* It allocates nothing, since the other thread may fork at any time. */
static pid_t parent_of(pid_t pid)
{
    char path[32], text[512] = "";

    snprintf(path, sizeof(path), "/proc/%d/stat", (int)pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    /* "PID (NAME) S PARENT ..." */
    const char *name_end = read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
    close(fd);
    return name_end ? (pid_t)strtol(name_end + strlen(") S "), NULL, 10) : 0;
}

static int verdict_on(const struct seccomp_notif *call)
{
    int receiver = (int)call->data.args[0];
    pid_t self = getpid();

    if ((pid_t)call->pid == self || receiver == 0)
        return 0;
    if (receiver == -1 || receiver == INT32_MIN)
        return -EPERM;
    /* A group goes by its leader. */
    pid_t pid = abs(receiver);
    if (!parent_of(pid))
        return pid == 1 ? -EPERM : -ESRCH;
    while (pid > 1 && pid != self)
        pid = parent_of(pid);
    return pid == self ? 0 : -EPERM;
}

struct signal_gate {
    sem_t is_open;
    int listener;
};

static void *guard_gate(void *argument)
{
    struct signal_gate *gate = argument;

    sem_wait(&gate->is_open);
    for (;;) {
        struct seccomp_notif call = {0};
        if (ioctl(gate->listener, SECCOMP_IOCTL_NOTIF_RECV, &call)) {
            if (errno != EINTR && errno != ENOENT)
                return NULL;
            continue;
        }
        struct seccomp_notif_resp answer = {.id = call.id, .error = verdict_on(&call)};
        answer.flags = answer.error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        ioctl(gate->listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
}

int seccomp_scope_signals(void)
{
    struct sock_filter filter[] = {
        LOAD(nr),
        RETURN_IF(SYS_kill, SECCOMP_RET_USER_NOTIF),
        RETURN_IF(SYS_tkill, SECCOMP_RET_USER_NOTIF),
        RETURN_IF(SYS_tgkill, SECCOMP_RET_USER_NOTIF),
        RETURN_IF(SYS_rt_sigqueueinfo, SECCOMP_RET_USER_NOTIF),
        RETURN_IF(SYS_rt_tgsigqueueinfo, SECCOMP_RET_USER_NOTIF),
        RETURN_IF(SYS_pidfd_send_signal, SECCOMP_RET_ERRNO | ENOSYS),
        RETURN(SECCOMP_RET_ALLOW),
    };
    struct signal_gate *gate =
        mem_alloc(1, sizeof(*gate)); /* the thread's, for as long as the process lives */
    pthread_t thread;

    sem_init(&gate->is_open, 0, 0);
    /* Before the filter, so that this thread is free of it. */
    if ((errno = pthread_create(&thread, NULL, guard_gate, gate)))
        return -1;
    /* A handler must not interrupt the wait for our answer, since kill never fails with EINTR. */
    const unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    gate->listener =
        install(filter, COUNT_OF(filter), flags | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
    if (gate->listener < 0 && errno == EINVAL) /* before Linux 5.19 */
        gate->listener = install(filter, COUNT_OF(filter), flags);
    int result = gate->listener < 0 ? -1 : 0;
    sem_post(&gate->is_open);
    return result;
}

#include "agent/core/calls.h"

#include <fcntl.h>
#include <linux/prctl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "agent/core/agent.h"
#include "agent/core/sys.h"

/* More than these are a loop over something that is always ready. */
#define MOST_EARLY_WAITS 64

enum trait {
    PLAIN = 1,
    EARLY = 2,   /* may precede the start point, unless its file is the input */
    ON_FD = 4,   /* the first argument is a descriptor */
    ON_PATH = 8, /* the first argument is a path */
    ON_AT = 16,  /* a folder's descriptor, then a path */
    SET_UP = 32, /* may precede the start point of a server or a function; see waitables.h */
    HARMLESS = PLAIN | EARLY,
    MAKES = PLAIN | SET_UP,
};

/* clang-format off */
static const uint8_t traits[CALL_COUNT] = {
    [__NR_read] = HARMLESS | ON_FD,       [__NR_write] = HARMLESS | ON_FD,
    [__NR_pread64] = HARMLESS | ON_FD,    [__NR_pwrite64] = HARMLESS | ON_FD,
    [__NR_readv] = HARMLESS | ON_FD,      [__NR_writev] = HARMLESS | ON_FD,
    [__NR_lseek] = HARMLESS | ON_FD,      [__NR_fstat] = HARMLESS | ON_FD,
    [__NR_ioctl] = HARMLESS | ON_FD,      [__NR_getdents64] = HARMLESS | ON_FD,
    [__NR_fstatfs] = HARMLESS | ON_FD,    [__NR_fadvise64] = HARMLESS | ON_FD,
    [__NR_fsync] = HARMLESS | ON_FD,      [__NR_fdatasync] = HARMLESS | ON_FD,
    [__NR_close] = EARLY | ON_FD,         [__NR_fcntl] = EARLY | ON_FD,

    [__NR_open] = HARMLESS | ON_PATH,     [__NR_openat] = HARMLESS | ON_AT,
    [__NR_stat] = HARMLESS | ON_PATH,     [__NR_newfstatat] = HARMLESS | ON_AT,
    [__NR_lstat] = HARMLESS | ON_PATH,    [__NR_statx] = HARMLESS | ON_AT,
    [__NR_access] = HARMLESS | ON_PATH,   [__NR_faccessat] = HARMLESS | ON_AT,
    [__NR_statfs] = HARMLESS | ON_PATH,   [__NR_faccessat2] = HARMLESS | ON_AT,
    [__NR_readlink] = HARMLESS | ON_PATH, [__NR_readlinkat] = HARMLESS | ON_AT,
    [__NR_chdir] = EARLY | ON_PATH,

    [__NR_getuid] = HARMLESS,        [__NR_geteuid] = HARMLESS,     [__NR_getgid] = HARMLESS,
    [__NR_getegid] = HARMLESS,       [__NR_getgroups] = HARMLESS,   [__NR_getresuid] = HARMLESS,
    [__NR_getresgid] = HARMLESS,     [__NR_getppid] = HARMLESS,     [__NR_getcwd] = HARMLESS,
    [__NR_uname] = HARMLESS,         [__NR_sysinfo] = HARMLESS,     [__NR_getrandom] = HARMLESS,
    [__NR_getrlimit] = HARMLESS,     [__NR_getrusage] = HARMLESS,   [__NR_times] = HARMLESS,
    [__NR_time] = HARMLESS,          [__NR_gettimeofday] = HARMLESS, [__NR_getcpu] = HARMLESS,
    [__NR_clock_gettime] = HARMLESS, [__NR_clock_getres] = HARMLESS, [__NR_futex] = HARMLESS,
    [__NR_nanosleep] = HARMLESS,     [__NR_clock_nanosleep] = HARMLESS,
    [__NR_sched_yield] = HARMLESS,   [__NR_sched_getaffinity] = HARMLESS,
    [__NR_rt_sigprocmask] = HARMLESS, [__NR_get_mempolicy] = HARMLESS,

    [__NR_brk] = EARLY,          [__NR_mmap] = EARLY,        [__NR_munmap] = EARLY,
    [__NR_mprotect] = EARLY,     [__NR_mremap] = EARLY,      [__NR_madvise] = EARLY,
    [__NR_rt_sigaction] = EARLY, [__NR_sigaltstack] = EARLY, [__NR_umask] = EARLY,
    [__NR_arch_prctl] = EARLY,   [__NR_prlimit64] = EARLY,   [__NR_set_tid_address] = EARLY,
    [__NR_rseq] = EARLY,         [__NR_set_robust_list] = EARLY, [__NR_poll] = HARMLESS,

    /* A fork has another id, and what these leave on disk or in a pipe is shared with it. */
    [__NR_getpid] = MAKES,    [__NR_gettid] = MAKES,    [__NR_getpgrp] = MAKES,
    [__NR_dup] = MAKES,       [__NR_pipe] = MAKES,      [__NR_pipe2] = MAKES,
    [__NR_socket] = MAKES,    [__NR_connect] = MAKES,   [__NR_memfd_create] = PLAIN,
    [__NR_eventfd2] = MAKES,  [__NR_select] = PLAIN,    [__NR_flock] = MAKES,
    [__NR_creat] = MAKES,     [__NR_unlink] = MAKES,    [__NR_unlinkat] = MAKES,
    [__NR_rename] = MAKES,    [__NR_renameat] = MAKES,  [__NR_renameat2] = MAKES,
    [__NR_mkdir] = MAKES,     [__NR_mkdirat] = MAKES,   [__NR_rmdir] = MAKES,
    [__NR_chmod] = MAKES,     [__NR_fchmod] = MAKES,    [__NR_fchmodat] = MAKES,
    [__NR_chown] = MAKES,     [__NR_fchown] = MAKES,    [__NR_fchownat] = MAKES,
    [__NR_link] = PLAIN,      [__NR_symlink] = PLAIN,   [__NR_symlinkat] = PLAIN,
    [__NR_utime] = PLAIN,     [__NR_utimes] = PLAIN,    [__NR_utimensat] = PLAIN,
    [__NR_truncate] = PLAIN,  [__NR_ftruncate] = MAKES, [__NR_fallocate] = PLAIN,
    [__NR_getxattr] = PLAIN,  [__NR_lgetxattr] = PLAIN, [__NR_fgetxattr] = PLAIN,
    [__NR_listxattr] = PLAIN, [__NR_sendfile] = PLAIN,  [__NR_copy_file_range] = PLAIN,
    [__NR_msync] = PLAIN,     [__NR_mincore] = PLAIN,   [__NR_preadv] = PLAIN,
    [__NR_pause] = PLAIN,     [__NR_wait4] = PLAIN,     [__NR_rt_sigpending] = PLAIN,

    [__NR_bind] = MAKES,        [__NR_listen] = MAKES,        [__NR_socketpair] = MAKES,
    [__NR_setsockopt] = MAKES,  [__NR_getsockopt] = MAKES,    [__NR_getsockname] = MAKES,
    [__NR_getpeername] = MAKES, [__NR_shutdown] = MAKES,      [__NR_sendto] = MAKES,
    [__NR_sendmsg] = MAKES,     [__NR_sendmmsg] = MAKES,      [__NR_recvfrom] = MAKES,
    [__NR_recvmsg] = MAKES,     [__NR_epoll_create] = MAKES,  [__NR_epoll_create1] = MAKES,
    [__NR_epoll_ctl] = MAKES,   [__NR_inotify_init] = MAKES,  [__NR_inotify_init1] = MAKES,
    [__NR_inotify_add_watch] = MAKES, [__NR_timerfd_create] = MAKES, [__NR_capget] = MAKES,
    [__NR_accept] = PLAIN,      [__NR_accept4] = PLAIN,       [__NR_recvmmsg] = PLAIN,
    [__NR_epoll_wait] = PLAIN,  [__NR_epoll_pwait] = PLAIN,   [__NR_epoll_pwait2] = PLAIN,
    [__NR_pselect6] = PLAIN,    [__NR_ppoll] = PLAIN,         [__NR_splice] = PLAIN,
    [__NR_timerfd_settime] = PLAIN, [__NR_restart_syscall] = PLAIN,

    [__NR_setuid] = SET_UP,    [__NR_setreuid] = SET_UP,  [__NR_setresuid] = SET_UP,
    [__NR_setgid] = SET_UP,    [__NR_setregid] = SET_UP,  [__NR_setresgid] = SET_UP,
    [__NR_setgroups] = SET_UP, [__NR_capset] = SET_UP,    [__NR_prctl] = SET_UP,
    [__NR_setrlimit] = SET_UP, [__NR_dup2] = SET_UP,      [__NR_dup3] = SET_UP,
    [__NR_close_range] = SET_UP, [__NR_setsid] = SET_UP,  [__NR_signalfd4] = SET_UP,
    [__NR_chroot] = SET_UP,    [__NR_fchdir] = SET_UP,
};
/* clang-format on */

bool calls_is_ignored(const uint64_t *regs)
{
    return regs[RAX] == __NR_prctl && (int)regs[RDI] == PR_SET_DUMPABLE && regs[RSI] == 0;
}

long calls_pass_on(const uint64_t *regs)
{
    if (calls_is_ignored(regs))
        return 0;
    if (regs[RAX] == __NR_mmap && regs[RDX] & PROT_EXEC && !(regs[R10] & MAP_ANONYMOUS) &&
        phase != PHASE_LOADING)
        RUN->loaded_code = seal(0);
    long result = sys(regs[RAX], regs[RDI], regs[RSI], regs[RDX], regs[R10], regs[R8], regs[R9]);
    /* Becoming another user closes a process's own files in /proc to it, and snapshots need them.
     */
    if (phase == PHASE_ADVANCING && regs[RAX] < CALL_COUNT && traits[regs[RAX]] == SET_UP)
        sys(__NR_prctl, PR_SET_DUMPABLE, 1);
    return result;
}

bool calls_is_plain(uint64_t number)
{
    return number < CALL_COUNT && traits[number] & PLAIN;
}

static bool is_input(uint64_t folder, const char *path)
{
    struct stat st = {0};

    if (sys(__NR_newfstatat, folder, path ? path : "", &st, AT_EMPTY_PATH))
        return false;
    for (int i = 0; i < 2; i++)
        if (st.st_dev == CONTROL->input[i].device && st.st_ino == CONTROL->input[i].inode)
            return true;
    return false;
}

/* A run may rename, read back or delete such a file. One that is only appended to is a log. */
static bool makes_output(uint64_t flags)
{
    return flags & (O_EXCL | O_TRUNC) || (flags & (O_ACCMODE | O_CREAT) && !(flags & O_APPEND));
}

/* The uses of an early call whose effect a fork would lose or share. */
static bool is_exception(const uint64_t *regs)
{
    switch (regs[RAX]) {
    case __NR_open:
        return makes_output(regs[RSI]);
    case __NR_openat:
        return makes_output(regs[RDX]);
    case __NR_mmap: /* what the heap guard puts in our range is meant to be shared */
        if (regs[RDI] >= AGENT_BASE && regs[RDI] < AGENT_LIMIT)
            return false;
        return (regs[R10] & MAP_SHARED && (regs[RDX] & PROT_WRITE || regs[R10] & MAP_ANONYMOUS)) ||
               (!(regs[R10] & MAP_ANONYMOUS) && is_input(regs[R8], 0));
    case __NR_madvise:
        return (int)regs[RDX] == MADV_DONTFORK || (int)regs[RDX] == MADV_WIPEONFORK;
    case __NR_fcntl:
        return (int)regs[RSI] < F_GETFD || (int)regs[RSI] > F_SETFL;
    case __NR_setrlimit: /* it would keep the fork server from forking */
        return (int)regs[RDI] == RLIMIT_NPROC;
    case __NR_prlimit64:
        return (int)regs[RSI] == RLIMIT_NPROC && regs[RDX];
    case __NR_poll: /* Rust's start-up polls without waiting, to see which descriptors are open */
        return (int)regs[RDX] != 0;
    default:
        return false;
    }
}

/* Netlink, by which a server learns its addresses, brings no clients. */
static bool may_bring_client(uint64_t fd)
{
    int family = AF_NETLINK;

    sys(__NR_getsockopt, fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)});
    return family != AF_NETLINK;
}

static bool is_readable(uint64_t fd)
{
    struct pollfd wanted = {(int)fd, POLLIN, 0};

    return sys(__NR_poll, &wanted, 1, 0) > 0 && wanted.revents & POLLIN;
}

static bool has_readable(const fd_set *set, int count)
{
    for (int fd = 0; set && fd < count && fd < FD_SETSIZE; fd++)
        if (set->fds_bits[fd / NFDBITS] >> fd % NFDBITS & 1 && is_readable((uint64_t)fd))
            return true;
    return false;
}

/*
 * Whether a wait would end at once. No client has come yet, so that is for a message which the
 * server has sent to itself. Forks share such a pipe: only the first run would get the message.
 */
static bool has_own_news(const uint64_t *regs)
{
    static int n_waits;

    if (++n_waits > MOST_EARLY_WAITS)
        return false;
    switch (regs[RAX]) {
    case __NR_poll:
    case __NR_ppoll:
        return sys(__NR_poll, regs[RDI], regs[RSI], 0) > 0;
    case __NR_select:
    case __NR_pselect6:
        return has_readable((const fd_set *)regs[RSI], (int)regs[RDI]);
    default:
        return is_readable(regs[RDI]);
    }
}

/* A set-up may make files, pipes and sockets once for all runs, but must stop before it waits. */
static bool may_set_up(const uint64_t *regs, unsigned trait)
{
    switch (regs[RAX]) {
    case __NR_open:
    case __NR_openat:
        return true;
    case __NR_fcntl:
        return (int)regs[RSI] != F_SETLKW && (int)regs[RSI] != F_SETOWN;
    case __NR_read:
    case __NR_readv:
    case __NR_recvfrom:
    case __NR_recvmsg:
        return !may_bring_client(regs[RDI]) || has_own_news(regs);
    case __NR_poll:
        return !is_exception(regs) || has_own_news(regs);
    case __NR_ppoll:
    case __NR_select:
    case __NR_pselect6:
    case __NR_epoll_wait:
    case __NR_epoll_pwait:
    case __NR_epoll_pwait2:
        return has_own_news(regs);
    case __NR_prctl:
        return (int)regs[RDI] != PR_SET_SECCOMP;
    default:
        return trait & (EARLY | SET_UP) && !is_exception(regs);
    }
}

static unsigned trait_of(const uint64_t *regs)
{
    return calls_is_ignored(regs) ? HARMLESS : regs[RAX] < CALL_COUNT ? traits[regs[RAX]] : 0;
}

static bool touches_input(const uint64_t *regs)
{
    unsigned trait = trait_of(regs);

    return (trait & ON_FD && is_input(regs[RDI], 0)) ||
           (trait & ON_PATH && is_input((uint64_t)AT_FDCWD, (const char *)regs[RDI])) ||
           (trait & ON_AT && is_input(regs[RDI], (const char *)regs[RSI]));
}

bool calls_is_early(const uint64_t *regs)
{
    return trait_of(regs) & EARLY && !is_exception(regs) && !touches_input(regs);
}

bool calls_may_precede_start(const uint64_t *regs)
{
    return boot.flags & AGENT_SETS_UP ? may_set_up(regs, trait_of(regs)) && !touches_input(regs)
                                      : calls_is_early(regs);
}

bool calls_would_block(const uint64_t *regs)
{
    return (regs[RAX] == __NR_read || regs[RAX] == __NR_readv) && !is_readable(regs[RDI]);
}

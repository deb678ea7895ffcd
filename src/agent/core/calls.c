#include "agent/core/calls.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "agent/core/agent.h"
#include "agent/core/sys.h"

enum trait {
    PLAIN = 1,
    EARLY = 2,   /* may precede the start point, unless its file is the input */
    ON_FD = 4,   /* the first argument is a descriptor */
    ON_PATH = 8, /* the first argument is a path */
    ON_AT = 16,  /* a folder's descriptor, then a path */
    HARMLESS = PLAIN | EARLY,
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
    [__NR_getpid] = PLAIN,    [__NR_gettid] = PLAIN,    [__NR_getpgrp] = PLAIN,
    [__NR_dup] = PLAIN,       [__NR_pipe] = PLAIN,      [__NR_pipe2] = PLAIN,
    [__NR_socket] = PLAIN,    [__NR_connect] = PLAIN,   [__NR_memfd_create] = PLAIN,
    [__NR_eventfd2] = PLAIN,  [__NR_select] = PLAIN,    [__NR_flock] = PLAIN,
    [__NR_creat] = PLAIN,     [__NR_unlink] = PLAIN,    [__NR_unlinkat] = PLAIN,
    [__NR_rename] = PLAIN,    [__NR_renameat] = PLAIN,  [__NR_renameat2] = PLAIN,
    [__NR_mkdir] = PLAIN,     [__NR_mkdirat] = PLAIN,   [__NR_rmdir] = PLAIN,
    [__NR_chmod] = PLAIN,     [__NR_fchmod] = PLAIN,    [__NR_fchmodat] = PLAIN,
    [__NR_chown] = PLAIN,     [__NR_fchown] = PLAIN,    [__NR_fchownat] = PLAIN,
    [__NR_link] = PLAIN,      [__NR_symlink] = PLAIN,   [__NR_symlinkat] = PLAIN,
    [__NR_utime] = PLAIN,     [__NR_utimes] = PLAIN,    [__NR_utimensat] = PLAIN,
    [__NR_truncate] = PLAIN,  [__NR_ftruncate] = PLAIN, [__NR_fallocate] = PLAIN,
    [__NR_getxattr] = PLAIN,  [__NR_lgetxattr] = PLAIN, [__NR_fgetxattr] = PLAIN,
    [__NR_listxattr] = PLAIN, [__NR_sendfile] = PLAIN,  [__NR_copy_file_range] = PLAIN,
    [__NR_msync] = PLAIN,     [__NR_mincore] = PLAIN,   [__NR_preadv] = PLAIN,
    [__NR_pause] = PLAIN,     [__NR_wait4] = PLAIN,     [__NR_rt_sigpending] = PLAIN,
};
/* clang-format on */

long calls_pass_on(const uint64_t *regs)
{
    if (regs[RAX] == __NR_mmap && regs[RDX] & PROT_EXEC && !(regs[R10] & MAP_ANONYMOUS) &&
        phase != PHASE_LOADING)
        RUN->loaded_code = seal(0);
    return sys(regs[RAX], regs[RDI], regs[RSI], regs[RDX], regs[R10], regs[R8], regs[R9]);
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
    case __NR_poll: /* Rust's start-up polls without waiting, to see which descriptors are open */
        return (int)regs[RDX] != 0;
    default:
        return false;
    }
}

bool calls_may_precede_start(const uint64_t *regs)
{
    unsigned trait = regs[RAX] < CALL_COUNT ? traits[regs[RAX]] : 0;

    return trait & EARLY && !is_exception(regs) && !(trait & ON_FD && is_input(regs[RDI], 0)) &&
           !(trait & ON_PATH && is_input((uint64_t)AT_FDCWD, (const char *)regs[RDI])) &&
           !(trait & ON_AT && is_input(regs[RDI], (const char *)regs[RSI]));
}

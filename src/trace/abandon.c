#include "trace/abandon.h"

#include <stdio.h>
#include <sys/syscall.h>

#include "agent/abi.h"
#include "base/memory.h"

/*
 * A snapshot that is given up costs about twice what one that is kept saves. The first two runs can
 * decide; after a good start it takes many.
 */
#define ABANDONED_WEIGHT 2
#define LIMIT 4
#define MOST_CREDIT (-256)

bool abandon_count(struct abandon_tally *tally, int reason)
{
    tally->score = MAX(tally->score + (reason < 0 ? -1 : ABANDONED_WEIGHT), MOST_CREDIT);
    return tally->score >= LIMIT;
}

static const char *known_text(int reason)
{
    switch (reason) {
    case ABANDON_KERNEL:
        return "this kernel lacks or refuses what snapshots need (Linux 5.9, seccomp, pagemap)";
    case ABANDON_TOO_LARGE:
        return "the target uses more memory or descriptors than a snapshot keeps track of";
    case ABANDON_DEAF:
        return "the target waits with the signal blocked that tells it to restore itself";
    case ABANDON_HELPERS:
        return "the target's runs need a thread that its start-up has made";
    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
        return "the target starts threads or child processes, which a snapshot cannot undo";
    case SYS_execve:
    case SYS_execveat:
        return "the target calls exec, which a snapshot cannot undo";
    case SYS_brk:
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_mremap:
    case SYS_madvise:
        return "the target changes its mappings in a way that a snapshot cannot undo";
    default:
        return NULL;
    }
}

void abandon_describe(int reason, char *text, size_t size)
{
    if (known_text(reason))
        snprintf(text, size, "%s", known_text(reason));
    else
        snprintf(text, size, "the target makes system call %d, which a snapshot cannot undo",
                 reason);
}

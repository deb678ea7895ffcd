#include "agent/core/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/core/agent.h"
#include "agent/core/sys.h"
#include "agent/core/waitables.h"

#define PROBED 256
#define MAX_OPEN 48
#define HIDDEN_ROOM 64
/* Higher numbers would make the kernel's table, which each process allocates, larger. */
#define HIDDEN_END 1024

static struct {
    unsigned count;
    bool too_many;
    struct descriptor {
        int fd, backup, flags;
        long offset, mode; /* a negative offset: leave both alone */
        bool touched;
    } open[MAX_OPEN];
    int hidden_start, hidden_end;
} table;

static void record(int fd)
{
    struct descriptor *entry = &table.open[table.count++];
    long mode = sys(__NR_fcntl, fd, F_GETFL);

    *entry = (struct descriptor){.fd = fd, .offset = -1, .mode = mode};
    entry->flags = sys(__NR_fcntl, fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0;
    /* The host rewinds the input, and the output may be the user's own. */
    if (fd > STDERR_FILENO && !(mode & O_APPEND))
        entry->offset = sys(__NR_lseek, fd, 0, SEEK_CUR);
    if (fd > STDERR_FILENO && boot.flags & AGENT_SETS_UP)
        waitables_record(fd);
}

void descriptors_record(void)
{
    for (int fd = 0; fd < PROBED; fd++) {
        if (sys(__NR_fcntl, fd, F_GETFD) < 0)
            continue;
        table.too_many |= table.count == MAX_OPEN;
        if (!table.too_many)
            record(fd);
    }
}

void descriptors_rewind(void)
{
    for (const struct descriptor *entry = table.open; entry < table.open + table.count; entry++) {
        if (entry->offset < 0)
            continue;
        sys(__NR_lseek, entry->fd, entry->offset, SEEK_SET);
        sys(__NR_fcntl, entry->fd, F_SETFL, entry->mode);
    }
    waitables_rewind();
}

static int duplicate_hidden(long fd)
{
    if (!table.hidden_start) {
        struct rlimit limit = {0};
        sys(__NR_getrlimit, RLIMIT_NOFILE, &limit);
        int end = limit.rlim_cur < HIDDEN_END ? (int)limit.rlim_cur : HIDDEN_END;
        if (end < PROBED + HIDDEN_ROOM)
            return -1;
        table.hidden_start = table.hidden_end = end - HIDDEN_ROOM;
    }
    int hidden = (int)sys(__NR_fcntl, fd, F_DUPFD_CLOEXEC, table.hidden_end);
    return hidden == table.hidden_end ? table.hidden_end++ : -1;
}

int descriptors_hide(long fd)
{
    int hidden = duplicate_hidden(fd);

    sys(__NR_close, fd);
    return hidden;
}

bool descriptors_is_hidden(int fd)
{
    return fd >= table.hidden_start && fd < table.hidden_end;
}

int descriptors_first_hidden(void)
{
    return table.hidden_start;
}

int descriptors_old(unsigned index)
{
    return index < table.count ? table.open[index].fd : -1;
}

bool descriptors_back_up(void)
{
    for (struct descriptor *entry = table.open; entry < table.open + table.count; entry++)
        if ((entry->backup = duplicate_hidden(entry->fd)) < 0)
            return false;
    return !table.too_many;
}

void descriptors_touch(int fd)
{
    for (struct descriptor *entry = table.open; entry < table.open + table.count; entry++)
        entry->touched |= entry->fd == fd;
}

bool descriptors_restore(void)
{
    int next = 0;
    bool failed = false;

    for (const struct descriptor *entry = table.open; entry < table.open + table.count; entry++) {
        if (next < entry->fd)
            failed |= sys(__NR_close_range, next, entry->fd - 1, 0) < 0;
        if (entry->touched)
            failed |= sys(__NR_dup3, entry->backup, entry->fd, entry->flags) < 0;
        next = entry->fd + 1;
    }
    failed |= sys(__NR_close_range, next, table.hidden_start - 1, 0) < 0;
    failed |= sys(__NR_close_range, table.hidden_end, ~0U, 0) < 0;
    return !failed;
}

void descriptors_close_hidden(void)
{
    while (table.hidden_end > table.hidden_start)
        sys(__NR_close, --table.hidden_end);
}

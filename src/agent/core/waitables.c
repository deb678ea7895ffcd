#include "agent/core/waitables.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "agent/core/sys.h"

#define MAX_WAITABLES 48
#define MAX_EPOLLS 4
#define MAX_DRAINS 64

static struct {
    unsigned n_all, n_quiet, n_epolls;
    int all[MAX_WAITABLES];
    struct pollfd quiet[MAX_WAITABLES]; /* those in which nothing waited */
    struct epoll {
        int fd;
        unsigned count;
        struct interest {
            int fd;
            struct epoll_event event;
        } interests[MAX_WAITABLES];
    } epolls[MAX_EPOLLS];
} table;

/* Reads the number after the next colon. */
static uint64_t next_field(const char **at, unsigned base)
{
    uint64_t value = 0;

    while (**at && *(*at)++ != ':')
        continue;
    while (**at == ' ')
        ++*at;
    for (; **at > ' '; ++*at)
        value = value * base + (uint64_t)(**at <= '9' ? **at - '0' : **at - 'a' + 10);
    return value;
}

/* Each interest is a line "tfd: FD events: HEX data: HEX ..." in /proc. */
static void record_epoll(struct epoll *epoll)
{
    static char text[4096];
    char path[] = "/proc/self/fdinfo/000", *digit = path + sizeof(path) - 1;

    for (int i = 0, rest = epoll->fd; i < 3; i++, rest /= 10)
        *--digit = (char)(rest ? '0' + rest % 10 : '/');
    long fd = sys(__NR_open, path, 0), size = sys(__NR_read, fd, text, sizeof(text) - 1);
    sys(__NR_close, fd);
    text[GREATER(size, 0)] = '\0';
    for (const char *at = text; *at && epoll->count < MAX_WAITABLES;) {
        if (*at++ != '\n' || at[0] != 't' || at[1] != 'f')
            continue;
        struct interest *interest = &epoll->interests[epoll->count++];
        interest->fd = (int)next_field(&at, 10);
        interest->event.events = (uint32_t)next_field(&at, 16);
        interest->event.data.u64 = next_field(&at, 16);
    }
    table.n_epolls += size > 0; /* without /proc, it is left alone */
}

/* Linux looks at the first descriptor's kind before it looks for the second in its list. */
static bool is_epoll(int fd)
{
    long other = sys(__NR_eventfd2, 0, 0);
    long result = sys(__NR_epoll_ctl, fd, EPOLL_CTL_DEL, other, 0);

    sys(__NR_close, other);
    return result == -ENOENT;
}

void waitables_record(int fd)
{
    struct pollfd look = {fd, POLLIN, 0};
    struct stat st = {0};

    sys(__NR_fstat, fd, &st);
    /* An eventfd and its kin have no type, or on some kernels pass for empty files. */
    bool is_file =
        S_ISDIR(st.st_mode) || S_ISCHR(st.st_mode) || (S_ISREG(st.st_mode) && st.st_size);
    if (is_file || table.n_all == MAX_WAITABLES)
        return;
    table.all[table.n_all++] = fd;
    if (is_epoll(fd) && table.n_epolls < MAX_EPOLLS) {
        table.epolls[table.n_epolls].fd = fd;
        record_epoll(&table.epolls[table.n_epolls]);
    } else if (sys(__NR_poll, &look, 1, 0) == 0) {
        table.quiet[table.n_quiet++] = look;
    }
}

/* Says whether it took anything out. */
static bool drain(int fd)
{
    char sink[1024];
    long client = sys(__NR_accept, fd, 0, 0);

    if (client >= 0)
        sys(__NR_close, client);
    return client >= 0 || sys(__NR_read, fd, sink, sizeof(sink)) > 0;
}

static void rewind_interest(const struct epoll *epoll, int fd)
{
    const struct interest *interest = epoll->interests;

    while (interest < epoll->interests + epoll->count && interest->fd != fd)
        interest++;
    if (interest == epoll->interests + epoll->count)
        sys(__NR_epoll_ctl, epoll->fd, EPOLL_CTL_DEL, fd, 0);
    else if (sys(__NR_epoll_ctl, epoll->fd, EPOLL_CTL_MOD, fd, &interest->event) == -ENOENT)
        sys(__NR_epoll_ctl, epoll->fd, EPOLL_CTL_ADD, fd, &interest->event);
}

void waitables_rewind(void)
{
    bool goes_on = table.n_quiet;

    for (int round = 0;
         goes_on && round < MAX_DRAINS && sys(__NR_poll, table.quiet, table.n_quiet, 0) > 0;
         round++) {
        goes_on = false;
        for (unsigned i = 0; i < table.n_quiet; i++)
            goes_on |= table.quiet[i].revents & POLLIN && drain(table.quiet[i].fd);
    }
    for (const struct epoll *epoll = table.epolls; epoll < table.epolls + table.n_epolls; epoll++)
        for (unsigned i = 0; i < table.n_all; i++)
            if (table.all[i] != epoll->fd)
                rewind_interest(epoll, table.all[i]);
}

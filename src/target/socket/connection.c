#include "target/socket/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define MAX_DATAGRAM 65507
/* A server that never stops sending must not keep us from the clock. */
#define MAX_DRAINED (4 << 20)
#define DELIVERY_LIMIT_MS 1000

static bool is_unix(const struct connection *connection)
{
    return connection->endpoint.name;
}

static int explain_no_socket(struct error *err)
{
    error_errno(err, "cannot make a socket in the sandbox");
    return error_remedy(err, "raise `ulimit -n` and `ulimit -u`");
}

static int open_echo(struct connection *connection, struct error *err)
{
    struct sockaddr_in own = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *name = (struct sockaddr *)&own;
    socklen_t size = sizeof(own);

    if (!sandbox_make_sockets(connection->sandbox, AF_INET, SOCK_DGRAM, &connection->echo, 1) ||
        bind(connection->echo, name, size) || getsockname(connection->echo, name, &size) ||
        connect(connection->echo, name, size))
        return explain_no_socket(err);
    return 0;
}

/* Packets keep their order, so this sends one to ourselves, and waits for it. */
void connection_await_delivery(const struct connection *connection)
{
    struct pollfd echo = {connection->echo, POLLIN, 0};

    if (is_unix(connection) || send(echo.fd, "", 0, 0))
        return;
    while (recv(echo.fd, NULL, 0, 0) && poll(&echo, 1, DELIVERY_LIMIT_MS))
        continue;
}

static void drop_spares(struct connection *connection)
{
    while (connection->n_spare)
        close(connection->spare[--connection->n_spare]);
}

/* Entering the namespace takes a process, so sockets are made many at a time. */
static int take_socket(struct connection *connection, int family, int type, struct error *err)
{
    const struct linger resets = {.l_onoff = 1};
    const int on = 1;

    if (family != connection->family || type != connection->type)
        drop_spares(connection);
    connection->family = family;
    connection->type = type;
    if (!connection->n_spare &&
        !(connection->n_spare = sandbox_make_sockets(connection->sandbox, family, type,
                                                     connection->spare, SPARE_SOCKETS)))
        return explain_no_socket(err);
    int fd = connection->fd = connection->spare[--connection->n_spare];
    if (family != AF_UNIX && type == SOCK_STREAM) {
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &resets, sizeof(resets));
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    } else if (family == AF_UNIX && type == SOCK_DGRAM) { /* Linux picks a name for the replies */
        (void)!bind(fd, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t));
    }
    return 0;
}

/* Leaves `fd` at -1, and errno set, if nothing listens there. */
static int dial(struct connection *connection, const struct socket_address *address, int type,
                struct error *err)
{
    const struct sockaddr *name = (const struct sockaddr *)&address->bytes;

    if (take_socket(connection, name->sa_family, type, err))
        return -1;
    int failure = connect(connection->fd, name, address->size) ? errno : 0;
    /* The handshake is mostly over by now. If not, each of its three packets is waited for. */
    if (failure == EINPROGRESS)
        failure = connect(connection->fd, name, address->size) ? errno : 0;
    if (failure == EALREADY) {
        for (int packet = 0; packet < 3; packet++)
            connection_await_delivery(connection);
        failure = connect(connection->fd, name, address->size) ? errno : 0;
    }
    if (failure && failure != EALREADY)
        connection_close(connection);
    return 0;
}

static int open_port(struct connection *connection, pid_t inside, struct error *err)
{
    if (!connection->address.size)
        connection->address = endpoint_find(&connection->endpoint, inside);
    if (!connection->address.size)
        return 0;
    if (connection->echo < 0 && open_echo(connection, err))
        return -1;
    return dial(connection, &connection->address,
                connection->endpoint.kind == ENDPOINT_TCP ? SOCK_STREAM : SOCK_DGRAM, err);
}

/* Through a descriptor, since the way into the sandbox may be longer than an address can be. */
static int open_socket_file(const struct sandbox *sandbox)
{
    char *path = mem_printf("%s%s", sandbox_root(sandbox), sandbox_socket_path(sandbox));
    int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat st;

    free(path);
    if (fd >= 0 && fstat(fd, &st) == 0 && S_ISSOCK(st.st_mode))
        return fd;
    file_close(fd);
    return -1;
}

static int open_unix(struct connection *connection, struct error *err)
{
    const int types[] = {connection->type ? connection->type : SOCK_STREAM, SOCK_STREAM, SOCK_DGRAM,
                         SOCK_SEQPACKET};
    bool is_abstract = connection->endpoint.kind == ENDPOINT_ABSTRACT;
    int file = is_abstract ? -1 : open_socket_file(connection->sandbox), result = 0;
    struct sockaddr_un name = {.sun_family = AF_UNIX};

    if (!is_abstract && file < 0)
        return 0;
    int length = is_abstract
                     ? 1 + snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "%s",
                                    connection->endpoint.name)
                     : snprintf(name.sun_path, sizeof(name.sun_path), "/proc/self/fd/%d", file);
    connection->address.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + (size_t)length);
    memcpy(&connection->address.bytes, &name, sizeof(name));
    /* An abstract name of another type is simply not found. */
    for (size_t i = 0; i < COUNT_OF(types) && result == 0 && connection->fd < 0 &&
                       (i == 0 || is_abstract || errno == EPROTOTYPE);
         i++)
        result = dial(connection, &connection->address, types[i], err);
    file_close(file);
    return result;
}

int connection_open(struct connection *connection, pid_t inside, bool *is_open, struct error *err)
{
    connection_close(connection);
    int result =
        is_unix(connection) ? open_unix(connection, err) : open_port(connection, inside, err);
    *is_open = connection->fd >= 0;
    return result;
}

void connection_close(struct connection *connection)
{
    file_close(connection->fd);
    connection->fd = -1;
    connection->is_closed = false;
}

void connection_release(struct connection *connection)
{
    connection_close(connection);
    drop_spares(connection);
    file_close(connection->echo);
    connection->echo = -1;
}

bool connection_is_stream(const struct connection *connection)
{
    return connection->type != SOCK_DGRAM;
}

size_t connection_send(struct connection *connection, struct bytes message)
{
    bool is_whole = connection->type != SOCK_STREAM;
    ssize_t sent = send(connection->fd, message.data,
                        is_whole ? MIN(message.size, MAX_DATAGRAM) : message.size, MSG_NOSIGNAL);

    connection->is_closed |= sent < 0 && errno != EAGAIN;
    return sent < 0 ? 0 : is_whole ? message.size : (size_t)sent;
}

bool connection_is_acknowledged(const struct connection *connection)
{
    int pending = 0;

    return connection->endpoint.kind == ENDPOINT_TCP &&
           ioctl(connection->fd, SIOCOUTQ, &pending) == 0 && pending == 0;
}

bool connection_was_refused(const struct connection *connection)
{
    int failure = 0;

    connection_await_delivery(connection);
    getsockopt(connection->fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof(failure)});
    return failure == ECONNREFUSED;
}

size_t connection_drain(struct connection *connection)
{
    char chunk[1 << 16];
    size_t total = 0;

    if (connection->shows_replies)
        connection_await_delivery(connection);
    while (connection->fd >= 0 && !connection->is_closed && total < MAX_DRAINED) {
        ssize_t size = recv(connection->fd, chunk, sizeof(chunk), 0);
        connection->is_closed =
            size < 0 ? errno != EAGAIN : size == 0 && connection_is_stream(connection);
        if (size < 0)
            break;
        if (connection->shows_replies)
            file_write_all(STDOUT_FILENO, chunk, (size_t)size);
        total += (size_t)MAX(size, 1);
    }
    return total;
}

void connection_finish(struct connection *connection)
{
    shutdown(connection->fd, SHUT_WR);
}

bool connection_has_unread(const struct connection *connection, pid_t inside)
{
    int unread = 0;

    if (!is_unix(connection))
        return endpoint_has_unread(&connection->endpoint, inside);
    return ioctl(connection->fd, SIOCOUTQ, &unread) == 0 && unread > 0;
}

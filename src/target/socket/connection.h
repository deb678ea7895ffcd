/* The client's socket: a real one, in the sandbox's network namespace. Nothing here waits for the
 * server. */
#ifndef TARGET_SOCKET_CONNECTION_H
#define TARGET_SOCKET_CONNECTION_H

#include "base/file.h"
#include "target/sandbox/sandbox.h"
#include "target/socket/endpoint.h"

#define SPARE_SOCKETS 32

/* The owner fills in the first group, sets `fd` and `echo` to -1, and zeroes the rest. */
struct connection {
    struct endpoint endpoint;
    const struct sandbox *sandbox;
    bool shows_replies;

    int fd;
    int echo;                      /* a UDP socket that is connected to itself */
    struct socket_address address; /* where the server was last found */
    int family, type;              /* of the spare sockets */
    int spare[SPARE_SOCKETS];
    size_t n_spare;
    bool is_closed; /* by the server */
};

/* Says in `is_open` whether the server listens. `inside` is a process in the sandbox. */
int connection_open(struct connection *connection, pid_t inside, bool *is_open, struct error *err);
void connection_close(struct connection *connection);
/* Also lets go of all that belongs to the sandbox, which may then be renewed. */
void connection_release(struct connection *connection);

bool connection_is_stream(const struct connection *connection);

/* Returns how many bytes are dealt with: sent, or too many for a datagram. */
size_t connection_send(struct connection *connection, struct bytes message);
/*
 * A packet on the loopback has mostly arrived when its call returns, but a busy kernel leaves it to
 * ksoftirqd. This waits until all that were sent have arrived.
 */
void connection_await_delivery(const struct connection *connection);
/* Whether TCP knows that all it has sent has arrived. */
bool connection_is_acknowledged(const struct connection *connection);
/* Whether the last datagram found no socket. */
bool connection_was_refused(const struct connection *connection);
/* Takes in all that the server has sent, and returns how much that was. */
size_t connection_drain(struct connection *connection);
/* Lets the server read the end of the stream. */
void connection_finish(struct connection *connection);

/* Whether the server has yet to read something that was sent. This may be slow. */
bool connection_has_unread(const struct connection *connection, pid_t inside);

#endif

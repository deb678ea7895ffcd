/* Where a server takes its clients: the text of --socket, and the sockets in its network namespace.
 */
#ifndef TARGET_SOCKET_ENDPOINT_H
#define TARGET_SOCKET_ENDPOINT_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>

#include "base/error.h"

enum endpoint_kind {
    ENDPOINT_TCP,
    ENDPOINT_UDP,
    ENDPOINT_UNIX,
    ENDPOINT_ABSTRACT, /* unix:@NAME */
};

struct endpoint {
    enum endpoint_kind kind;
    uint16_t port;
    const char *name; /* the path, or the abstract name; it points into the text */
};

struct socket_address {
    struct sockaddr_storage bytes;
    socklen_t size; /* 0 for none */
};

int endpoint_parse(const char *text, struct endpoint *out, struct error *err);

/* These look into the network namespace of the process `inside`. */

/* An address at which a socket listens on the port, or none. */
struct socket_address endpoint_find(const struct endpoint *endpoint, pid_t inside);
/* Whether the server has yet to read something that was sent to the port. */
bool endpoint_has_unread(const struct endpoint *endpoint, pid_t inside);
/* All that is listened on, as for --socket and between commas; or empty. The caller frees it. */
char *endpoint_list(pid_t inside);

#endif

#include "target/socket/endpoint.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/un.h>

#include "base/proc.h"
#include "base/strings.h"
#include "base/text.h"

#define MAX_LISTED 8
#define WORD_DIGITS 8

/* A line of /proc/net/tcp or its kin. */
struct row {
    uint32_t address[4];
    bool is_ipv6, listens, has_unread;
    uint16_t port;
};

typedef ARRAY(struct row) rows;

int endpoint_parse(const char *text, struct endpoint *out, struct error *err)
{
    const char *colon = strchr(text, ':'), *rest = colon ? colon + 1 : "";
    bool is_tcp = strncmp(text, "tcp:", 4) == 0, is_abstract = rest[0] == '@';
    uint64_t port = 0;

    if ((is_tcp || strncmp(text, "udp:", 4) == 0) && text_to_u64(rest, &port) && port &&
        port <= UINT16_MAX) {
        *out = (struct endpoint){is_tcp ? ENDPOINT_TCP : ENDPOINT_UDP, .port = (uint16_t)port};
        return 0;
    }
    if (strncmp(text, "unix:", 5) == 0 && rest[is_abstract] &&
        (!is_abstract || strlen(rest) < sizeof((struct sockaddr_un){0}.sun_path))) {
        *out = (struct endpoint){is_abstract ? ENDPOINT_ABSTRACT : ENDPOINT_UNIX,
                                 .name = rest + is_abstract};
        return 0;
    }
    error_set(err, "--socket takes tcp:PORT, udp:PORT or unix:PATH, not '%.200s'", text);
    return error_remedy(
        err, "a port is a number from 1 to 65535; there is no host, as the server runs in "
             "the sandbox");
}

/* "N: ADDRESS:PORT ADDRESS:PORT STATE TX:RX ...", in hexadecimal, with each word of an address as
 * it lies in memory. */
static bool parse_row(char *line, struct row *row)
{
    char *at = strchr(line, ':');
    size_t n_words = at ? strcspn(at + 2, ":") / WORD_DIGITS : 0;

    if (n_words != 1 && n_words != 4)
        return false;
    *row = (struct row){.is_ipv6 = n_words == 4};
    at += 2;
    for (size_t i = 0; i < n_words; i++, at += WORD_DIGITS) {
        char word[WORD_DIGITS + 1] = "";
        memcpy(word, at, WORD_DIGITS);
        row->address[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    row->port = (uint16_t)strtoul(at + 1, &at, 16);
    if (!(at = strchr(at, ':')))
        return false;
    unsigned long peer_port = strtoul(at + 1, &at, 16), state = strtoul(at, &at, 16);
    row->listens = state == TCP_LISTEN || (state == TCP_CLOSE && !peer_port);
    row->has_unread = (at = strchr(at, ':')) && strtoul(at + 1, NULL, 16);
    return true;
}

static rows read_rows(enum endpoint_kind kind, pid_t inside)
{
    static const char *const tables[][2] = {
        [ENDPOINT_TCP] = {"net/tcp", "net/tcp6"}, [ENDPOINT_UDP] = {"net/udp", "net/udp6"}};
    rows all = {0};

    for (int i = 0; i < 2; i++) {
        char *text = proc_read(inside, tables[kind][i]);
        struct row row;
        for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
            if (parse_row(line, &row))
                array_push(&all, row);
        free(text);
    }
    return all;
}

/* A socket that takes any address takes the loopback's. */
static struct socket_address address_of(const struct row *row)
{
    struct socket_address address = {.size = row->is_ipv6 ? sizeof(struct sockaddr_in6)
                                                          : sizeof(struct sockaddr_in)};
    struct sockaddr_in6 six = {AF_INET6, .sin6_port = htons(row->port)};
    struct sockaddr_in four = {
        AF_INET, htons(row->port),
        .sin_addr = {row->address[0] ? row->address[0] : htonl(INADDR_LOOPBACK)}};

    memcpy(&six.sin6_addr, row->address, sizeof(six.sin6_addr));
    if (IN6_IS_ADDR_UNSPECIFIED(&six.sin6_addr))
        six.sin6_addr = in6addr_loopback;
    memcpy(&address.bytes, row->is_ipv6 ? (const void *)&six : &four, address.size);
    return address;
}

struct socket_address endpoint_find(const struct endpoint *endpoint, pid_t inside)
{
    struct socket_address address = {0};
    rows all = read_rows(endpoint->kind, inside);

    for (size_t i = 0; i < all.count && !address.size; i++)
        if (all.items[i].listens && all.items[i].port == endpoint->port)
            address = address_of(&all.items[i]);
    array_free(&all);
    return address;
}

bool endpoint_has_unread(const struct endpoint *endpoint, pid_t inside)
{
    rows all = read_rows(endpoint->kind, inside);
    bool has_unread = false;

    for (size_t i = 0; i < all.count; i++)
        has_unread |= all.items[i].port == endpoint->port && all.items[i].has_unread;
    array_free(&all);
    return has_unread;
}

/* A line of /proc/net/unix has the socket's name, if any, after seven fields. */
static void list_unix_sockets(strings *names, pid_t inside)
{
    char *text = proc_read(inside, "net/unix"), *rest = text;

    strsep(&rest, "\n");
    for (char *line; (line = strsep(&rest, "\n"));) {
        for (int field = 0; field < 7; field++) {
            line += strcspn(line, " ");
            line += strspn(line, " ");
        }
        if (*line)
            strings_add_once(names, mem_printf("unix:%s", line));
    }
    free(text);
}

char *endpoint_list(pid_t inside)
{
    strings names = {0};
    char *text = NULL;
    size_t size;
    FILE *out = mem_stream(&text, &size);

    for (int kind = ENDPOINT_TCP; kind <= ENDPOINT_UDP; kind++) {
        rows all = read_rows(kind, inside);
        for (size_t i = 0; i < all.count; i++)
            if (all.items[i].listens)
                strings_add_once(&names, mem_printf("%s:%u", kind == ENDPOINT_TCP ? "tcp" : "udp",
                                                    all.items[i].port));
        array_free(&all);
    }
    list_unix_sockets(&names, inside);
    for (size_t i = 0; i < MIN(names.count, MAX_LISTED); i++)
        fprintf(out, "%s%s", i ? ", " : "", names.items[i]);
    fclose(out);
    strings_free(&names);
    return text;
}

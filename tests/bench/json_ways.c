/*
 * One parser behind a driver and behind a server: json_ways FILE, or json_ways --port.
 * The driver is the one of docs/libraries.md.
 */
#include <jansson.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PORT 7000

static int parse_file(const char *path)
{
    FILE *file = fopen(path, "rb");

    if (!file || fseek(file, 0, SEEK_END))
        exit(1);
    size_t size = (size_t)ftell(file);
    rewind(file);
    char *input = malloc(size);
    if (!input || fread(input, 1, size, file) != size)
        exit(1);
    exit(json_loadb(input, size, 0, NULL) == NULL);
}

/* One request for each client. */
static int serve(void)
{
    struct sockaddr_in address = {AF_INET, htons(PORT), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    static char request[1 << 16];

    if (bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 1))
        return 1;
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        ssize_t size = read(client, request, sizeof(request));
        if (size <= 0 || !json_loadb(request, (size_t)size, 0, NULL) ||
            write(client, "ok\n", 3) < 0)
            return 1;
    }
    return 1;
}

int main(int argc, char **argv)
{
    json_object_seed(1);
    return argc != 2 ? 1 : strcmp(argv[1], "--port") == 0 ? serve() : parse_file(argv[1]);
}

/*
 * The client of --socket. It takes one step each time that the server has come to rest: it
 * connects, sends each message, and ends the stream. So the server sees the same reads in every
 * run.
 */
#ifndef TARGET_SOCKET_CLIENT_H
#define TARGET_SOCKET_CLIENT_H

#include "base/file.h"
#include "target/sandbox/sandbox.h"
#include "target/tasks.h"

struct client;

enum client_news {
    CLIENT_WAITS,
    CLIENT_STEPPED,
    CLIENT_IS_DONE, /* the run has ended */
    CLIENT_FAILED,
};

int client_open(const char *socket, const struct sandbox *sandbox, bool shows_replies,
                struct client **out, struct error *err);
/* These three do nothing for NULL. The second comes before the sandbox is renewed. */
void client_close(struct client *client);
void client_leave_sandbox(struct client *client);
/* After each run, once the server can no longer notice that the client goes. */
void client_end(struct client *client);

void client_feed(struct client *client, struct bytes input);
/* Before each run. */
void client_begin(struct client *client);

/* Looks at the server, and takes a step if it is at rest. `limit_us` is the run's. */
enum client_news client_attend(struct client *client, struct tasks *tasks, struct task_scope scope,
                               uint64_t limit_us, struct error *err);

/*
 * Whether this thread of the last run was in a sleep before the client came, while others waited
 * for that. What it does goes by the clock, and no run waits for it.
 */
bool client_saw_in_background(const struct client *client, pid_t tid);

/* Whether the run has yet to find its server. This and the next are false for NULL. */
bool client_awaits_server(const struct client *client);
/* Whether the last run found no server, though an earlier one did. */
bool client_has_lost_server(const struct client *client);

/* Sets the cause and the remedy for a server that has exited without listening. Returns -1. */
int client_explain_exit(const struct client *client, int exit_code, struct error *err);

#endif

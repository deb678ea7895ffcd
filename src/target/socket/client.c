#include "target/socket/client.h"

#include <string.h>

#include "base/clock.h"
#include "target/socket/connection.h"
#include "target/socket/dialogue.h"

#define START_LIMIT_US 30000000
/* For a server that is at rest, and has either no timer running or another port open. */
#define RESTING_LIMIT_US 1500000
/* After this much, the server may have been waiting for room to send more. */
#define LARGE_REPLY 8192

enum client_stage {
    CLIENT_AWAITS_SERVER,
    CLIENT_SENDS,
    CLIENT_HAS_FINISHED,
};

struct client {
    const char *socket; /* as the user gave it */
    struct connection connection;
    ARRAY(uint8_t) input;

    enum client_stage stage;
    struct bytes rest, message; /* what is left of the input, and of the present message */
    unsigned n_messages;
    bool awaits_reading;         /* nothing shows yet that the last message was read */
    bool is_in_flight;           /* nothing shows yet that the last step has arrived */
    ARRAY(struct sleeper) usual; /* where the server's tasks rested before there was a client */
    bool waits_on_descriptors;   /* any of them; else a signal or a timer tells it of clients */
    bool has_timer;              /* it was in a sleep when it last refused us */
    uint64_t begun_us, stepped_us, refused_us, next_try_us;
};

int client_open(const char *socket, const struct sandbox *sandbox, bool shows_replies,
                struct client **out, struct error *err)
{
    struct client client = {
        socket,
        .connection = {.sandbox = sandbox, .shows_replies = shows_replies, .fd = -1, .echo = -1}};

    if (endpoint_parse(socket, &client.connection.endpoint, err))
        return -1;
    *out = mem_copy(&client, sizeof(client));
    return 0;
}

void client_close(struct client *client)
{
    if (!client)
        return;
    connection_release(&client->connection);
    array_free(&client->input);
    array_free(&client->usual);
    free(client);
}

void client_leave_sandbox(struct client *client)
{
    if (client)
        connection_release(&client->connection);
}

bool client_saw_in_background(const struct client *client, pid_t tid)
{
    for (size_t i = 0; client->waits_on_descriptors && i < client->usual.count; i++) {
        const struct sleeper *sleeper = &client->usual.items[i];
        if (sleeper->tid == tid)
            return sleeper->kind == SLEEP_TIME && !sleeper->is_first;
    }
    return false;
}

bool client_awaits_server(const struct client *client)
{
    return client && client->stage == CLIENT_AWAITS_SERVER;
}

bool client_has_lost_server(const struct client *client)
{
    return client_awaits_server(client) && client->usual.count;
}

void client_feed(struct client *client, struct bytes input)
{
    array_reserve(&client->input, input.size + 1);
    client->input.count = input.size;
    if (input.size)
        memcpy(client->input.items, input.data, input.size);
}

static void rewind_input(struct client *client)
{
    client->stage = CLIENT_AWAITS_SERVER;
    client->rest = (struct bytes){client->input.items, client->input.count};
    client->message.size = client->n_messages = 0;
    client->awaits_reading = client->is_in_flight = false;
}

void client_begin(struct client *client)
{
    rewind_input(client);
    client->begun_us = clock_now_us();
    client->refused_us = client->next_try_us = 0;
}

void client_end(struct client *client)
{
    if (!client)
        return;
    if (client->connection.shows_replies)
        connection_drain(&client->connection);
    connection_close(&client->connection);
}

static bool has_kind(const struct tasks *tasks, enum sleep_kind kind)
{
    for (size_t i = 0; i < tasks->sleepers.count; i++)
        if (tasks->sleepers.items[i].kind == kind)
            return true;
    return false;
}

int client_explain_exit(const struct client *client, int exit_code, struct error *err)
{
    error_set(err, "the server exited with code %d before it listened on %s", exit_code,
              client->socket);
    return error_remedy(
        err, "`ptortoise replay` with the same options shows what it says; it has only "
             "the loopback,\nand can write only to scratch folders and to what --writable names");
}

static enum client_news give_up_if_late(struct client *client, pid_t inside, struct error *err)
{
    uint64_t now_us = clock_now_us();
    bool is_late = now_us - client->begun_us > START_LIMIT_US;

    if (!is_late && (!client->refused_us || now_us - client->refused_us < RESTING_LIMIT_US))
        return CLIENT_WAITS;
    char *others = endpoint_list(inside);
    is_late |= !client->has_timer || others[0];
    client->refused_us = now_us;
    if (is_late) {
        error_set(err, "nothing listens on %s: the server %s%s", client->socket,
                  others[0] ? "listens on " : "has opened no port", others);
        error_remedy(err, "%s",
                     others[0] ? "give --socket one of these, or the server its option for the port"
                               : "`ptortoise replay` with the same options shows what it says");
    }
    free(others);
    return is_late ? CLIENT_FAILED : CLIENT_WAITS;
}

static enum client_news step(struct client *client)
{
    struct connection *connection = &client->connection;
    struct bytes *message = &client->message;

    if (connection->is_closed || client->stage == CLIENT_HAS_FINISHED)
        return CLIENT_IS_DONE;
    if (!message->size && client->n_messages < MAX_MESSAGES &&
        dialogue_next(&client->rest, message))
        client->n_messages++;
    size_t sent = message->size ? connection_send(connection, *message) : 0;
    client->awaits_reading = sent > 0;
    client->is_in_flight = true;
    if (sent > 0) {
        *message = (struct bytes){message->data + sent, message->size - sent};
        return CLIENT_STEPPED;
    }
    /* That was all, or the server takes no more. */
    if (!connection_is_stream(connection))
        return CLIENT_IS_DONE;
    connection_finish(connection);
    client->stage = CLIENT_HAS_FINISHED;
    return CLIENT_STEPPED;
}

static enum client_news await_server(struct client *client, struct tasks *tasks,
                                     struct task_scope scope, struct error *err)
{
    bool is_open = false;

    if (clock_now_us() < client->next_try_us || !tasks_are_asleep(tasks, scope))
        return give_up_if_late(client, scope.supervisor, err);
    if (connection_open(&client->connection, scope.supervisor, &is_open, err))
        return CLIENT_FAILED;
    uint64_t now_us = clock_now_us();
    client->stage = CLIENT_SENDS;
    /* Only a first datagram shows whether the port is bound yet. */
    if (is_open && !connection_is_stream(&client->connection))
        is_open = step(client) == CLIENT_IS_DONE || !connection_was_refused(&client->connection);
    if (!is_open) {
        rewind_input(client);
        client->refused_us = client->refused_us ? client->refused_us : now_us;
        client->has_timer = has_kind(tasks, SLEEP_TIME);
        client->next_try_us = now_us + (now_us - client->begun_us) / 16;
        return give_up_if_late(client, scope.supervisor, err);
    }
    client->waits_on_descriptors = has_kind(tasks, SLEEP_DESCRIPTORS);
    client->usual.count = 0;
    for (size_t i = 0; i < tasks->sleepers.count; i++)
        array_push(&client->usual, tasks->sleepers.items[i]);
    return CLIENT_STEPPED;
}

static bool is_usual(const struct client *client, const struct sleeper *sleeper)
{
    for (size_t i = 0; i < client->usual.count; i++)
        if (sleeper_is_at(sleeper, &client->usual.items[i]))
            return true;
    return false;
}

/*
 * A sleep is a part of the work, and a wait for a lock is a deadlock, unless the server had them
 * before there was a client. So is any new endless wait, if the stream has ended and is still open.
 * And one task at least must be able to notice the client.
 */
static bool is_at_rest(const struct client *client, const struct tasks *tasks)
{
    bool owes_close = client->stage == CLIENT_HAS_FINISHED && !client->connection.is_closed;
    bool can_notice = false;

    for (size_t i = 0; i < tasks->sleepers.count; i++) {
        const struct sleeper *sleeper = &tasks->sleepers.items[i];
        bool is_stuck =
            owes_close && sleeper->kind == SLEEP_EVENT && sleeper_limit_s(sleeper) == UINT64_MAX;
        if ((sleeper->kind == SLEEP_TIME || sleeper->kind == SLEEP_LOCK || is_stuck) &&
            !is_usual(client, sleeper))
            return false;
        can_notice |= sleeper->kind == SLEEP_DESCRIPTORS || sleeper->kind == SLEEP_TIME ||
                      (!client->waits_on_descriptors && is_usual(client, sleeper));
    }
    return can_notice;
}

static bool server_rests(struct client *client, struct tasks *tasks, struct task_scope scope)
{
    bool is_asleep = tasks_are_asleep(tasks, scope);
    size_t replied = connection_drain(&client->connection);

    client->awaits_reading &= !replied;
    return is_asleep && replied < LARGE_REPLY && is_at_rest(client, tasks);
}

static enum client_news converse(struct client *client, struct tasks *tasks,
                                 struct task_scope scope, uint64_t limit_us)
{
    struct connection *connection = &client->connection;

    /* It may not have been woken yet. A reply is no proof, as it may belong to an earlier step. */
    if (client->is_in_flight && !connection_is_acknowledged(connection))
        connection_await_delivery(connection);
    client->is_in_flight = false;
    if (!server_rests(client, tasks, scope))
        return CLIENT_WAITS;
    if (!has_kind(tasks, SLEEP_TIME))
        return step(client);
    /* A server that looks for work between its sleeps is not woken by a message. */
    if (client->awaits_reading && clock_now_us() - client->stepped_us < limit_us / 2 &&
        connection_has_unread(connection, scope.supervisor))
        return CLIENT_WAITS;
    /* So that none of its replies so far is taken for a sign that it has read the next. */
    connection_await_delivery(connection);
    return connection_drain(connection) < LARGE_REPLY ? step(client) : CLIENT_WAITS;
}

enum client_news client_attend(struct client *client, struct tasks *tasks, struct task_scope scope,
                               uint64_t limit_us, struct error *err)
{
    enum client_news news = client->stage == CLIENT_AWAITS_SERVER
                                ? await_server(client, tasks, scope, err)
                                : converse(client, tasks, scope, limit_us);

    if (news == CLIENT_STEPPED)
        client->stepped_us = clock_now_us();
    return news;
}

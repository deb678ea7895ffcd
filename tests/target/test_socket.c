/* --socket: servers of every kind, each on the loopback of its sandbox. */
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/memory.h"
#include "fuzz/mutate/messages.h"
#include "tests/target/places.h"

#define INSTANCE here("out/default")
#define TRACE "./ptortoise trace -o /dev/null "
#define GREETING "HELO\n<<next>>\nAUTH\n<<next>>\n"
#define REPLIES "hello\nwelcome\ndone\n"

static const struct server {
    const char *socket, *arguments, *mode;
} servers[] = {
    {"tcp:80", "blocking 80", "snapshot"},      {"tcp:8080", "select ::8080", "snapshot"},
    {"unix:s", "poll s", "snapshot"},           {"tcp:80", "epoll 80 nobody", "snapshot"},
    {"tcp:80", "select 80 notice", "snapshot"}, {"tcp:80", "poll 80 notice", "snapshot"},
    {"tcp:80", "epoll 80 notice", "snapshot"},  {"tcp:80", "napping 80", "snapshot"},
    {"udp:53", "datagrams 53", "snapshot"},     {"unix:@s", "datagrams @s", "snapshot"},
    {"tcp:80", "threads 80", "fork"},           {"tcp:80", "pool 80", "fork"},
    {"tcp:80", "prefork 80", "fork"},           {"tcp:80", "forks 80 daemon nobody", "fork"},
};

static const char *command_of(const struct server *server)
{
    return format("--socket %s -- ways/server %s", server->socket, server->arguments);
}

static void every_kind_of_server_holds_the_dialogue(void **state)
{
    (void)state;
    put("fine", GREETING "fine\n");
    put("in/at-once", GREETING "!");
    put("late", GREETING "S");
    for (const struct server *server = servers; server < servers + COUNT_OF(servers); server++) {
        const char *command = command_of(server);
        print_message("%s\n", command);
        assert_string_equal(must("./ptortoise replay -i fine %s", command).out, REPLIES);
        struct shell_result many = must("./ptortoise trace --repeat 8 -i fine %s", command);
        assert_contains(many.err, format("%s); the target exited with 0", server->mode));
        if (!strstr(command, "napping"))
            assert_string_equal(many.out,
                                must("./ptortoise trace --exec spawn -i fine %s", command).out);
        assert_int_equal(run(TRACE "-i late %s", command).code, 2);
        assert_string_equal(kinds_of(format("--heap-guard off in %s", command)),
                            "null-dereference");
        assert_contains(must("jq .bugs[0].place bugs.json").out, "in obey");
        assert_int_equal(run("jq -r .bugs[0].command bugs.json | sh").code, 128 + SIGSEGV);
    }
    assert_contains(run("jq -r .bugs[0].gdb bugs.json | sh").out, "in obey");
}

static void deadlocks_and_loops_are_hangs(void **state)
{
    static const char *const kinds[] = {"epoll", "threads", "forks"};

    (void)state;
    put("lock", GREETING "\1");
    put("loop", GREETING "\2");
    for (size_t i = 0; i < 2 * COUNT_OF(kinds); i++)
        assert_int_equal(run(TRACE "-t 100 -i %s --socket tcp:80 -- ways/server %s 80",
                             i % 2 ? "lock" : "loop", kinds[i / 2])
                             .code,
                         3);
}

static void a_server_that_stops_listening_is_started_again(void **state)
{
    (void)state;
    put("in", GREETING "\3");
    assert_contains(must(TRACE "--repeat 2 -i in --socket tcp:80 -- ways/server epoll 80").err,
                    "exited with 0");
}

static void the_heap_is_checked_when_the_server_rests(void **state)
{
    (void)state;
    put("seeds/a", GREETING "fine\n");
    put("in/a", GREETING "\4");
    for (int i = 0; i < 2; i++) {
        must("rm -rf out && ./ptortoise fuzz --no-solve -s 1 -E 30 -i seeds -F in -o out --socket "
             "tcp:80 -- ways/server %s 80",
             i ? "threads" : "poll");
        assert_contains(kinds_of("out"), "heap-underflow");
    }
}

static void long_messages_and_replies_arrive_whole(void **state)
{
    (void)state;
    assert_string_equal(
        must("head -c 900000 /dev/zero >in && ./ptortoise replay -i in --socket unix:s -- "
             "ways/server counting s >reply && wc -c <reply && tr -d ' ' <reply")
            .out,
        "900001\n900000\n");
    put("saved-on-windows", "HELO\r\n<<next>>\r\nAUTH\r\n<<next>><<next>>\r\nfine");
    assert_string_equal(must("./ptortoise replay -i saved-on-windows %s", command_of(servers)).out,
                        REPLIES);
}

/* A rate limit stands in for a kernel that is too busy to deliver packets at once. */
static struct shell_result run_at_rate(const char *rate, const char *options, const char *server)
{
    if (geteuid())
        skip();
    put("gate", "until /sbin/tc qdisc show dev lo | grep -q tbf; do :; done; exec \"$@\"\n");
    return run("./ptortoise %s -t 60000 -- /bin/sh gate ways/server %s & "
               "until inner=$(pgrep -P \"$(pgrep -d, -P $!)\" -x sh) || ! kill -0 $!; do :; done; "
               "nsenter -n -t $inner tc qdisc add dev lo root tbf rate %s burst 100 limit 90000; "
               "wait $!",
               options, server, rate);
}

static void packets_that_arrive_late_are_waited_for(void **state)
{
    (void)state;
    put("fine", GREETING "fine\n");
    for (int i = 0; i < 2; i++) {
        struct shell_result result =
            run_at_rate("40kbit", format("replay -i fine --socket %s:80", i ? "udp" : "tcp"),
                        i ? "datagrams 80" : "blocking 80");
        assert_int_equal(result.code, 0);
        assert_string_equal(result.out, REPLIES);
    }
}

static void a_late_reply_is_not_taken_for_the_next_answer(void **state)
{
    (void)state;
    put("crash", GREETING "!");
    for (int mbit = 2; mbit <= 16; mbit++)
        assert_int_equal(run_at_rate(format("%dmbit", mbit),
                                     "trace --exec spawn -i crash --socket udp:80",
                                     "datagrams 80 chatty")
                             .code,
                         2);
}

static void a_campaign_finds_the_fault_behind_the_third_message(void **state)
{
    const char *command = command_of(&servers[3]);

    (void)state;
    put("seeds/a", GREETING "fine\n");
    must("AFL_BENCH_UNTIL_CRASH=1 ./ptortoise fuzz -s 1 -E 20000 -t 200 -i seeds -o out %s",
         command);
    assert_string_equal(stat_text(INSTANCE, "stability"), "100.00%");
    assert_string_equal(kinds_of("--no-hangs out"), "null-dereference");
    /* It has given up root before the place that probes fork from. */
    assert_string_not_equal(stat_text(INSTANCE, "solve_finds"), "0");
    must("./ptortoise fuzz -s 1 -i - -o out -j 2 -E 100 -t 200 && rm -f out/*/hangs/id* && "
         "./ptortoise "
         "report out");
    put("long", GREETING "!and more<<next>>than that");
    assert_contains(must("./ptortoise tmin -i long -o short %s >&2 && cat short", command).out,
                    "<<next>>!");
    must("./ptortoise cmin -i out/default/queue -o few %s && test -n \"$(ls few)\"", command);
}

static void a_plain_user_can_take_a_low_port(void **state)
{
    (void)state;
    put("fine", GREETING "fine\n");
    assert_string_equal(
        must("cp ways/server . && %s ./ptortoise replay -i fine --socket tcp:80 -- ./server forks "
             "80",
             AS_PLAIN_USER)
            .out,
        REPLIES);
}

static void a_real_socket_of_that_name_is_never_reached(void **state)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int decoy = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    (void)state;
    snprintf(name.sun_path, sizeof(name.sun_path), "%s", here("real"));
    assert_true(bind(decoy, (struct sockaddr *)&name, sizeof(name)) == 0 && listen(decoy, 4) == 0);
    assert_contains(run(TRACE "-i seeds/a --socket unix:real -- ways/server blocking 80").err,
                    "nothing listens on unix:real: the server listens on tcp:80");
    assert_contains(
        run(TRACE "-i seeds/a --writable . --socket unix:real -- ways/server blocking 80").err,
        "would be the machine's own");
    assert_int_equal(accept(decoy, NULL, NULL), -1);
    close(decoy);
}

static void mistakes_are_explained(void **state)
{
    static const char *const cases[][2] = {
        {"--socket udp:80 -- ways/server pool 80",
         "nothing listens on udp:80: the server listens on tcp:80"},
        {"--socket tcp:80 -- ways/server blocking",
         "exited with code 3 before it listened on tcp:80"},
        {"--socket tcp:localhost:80 -- ways/server", "takes tcp:PORT, udp:PORT or unix:PATH"},
        {"--socket tcp:65536 -- ways/server", "takes tcp:PORT, udp:PORT or unix:PATH"},
        {"--socket tcp:80 -- ways/server @@", "leave --call, -f and @@ out"},
        {"--socket tcp:80 --no-sandbox -- ways/server", "--no-sandbox turns them off"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct shell_result result = run("./ptortoise fuzz -i seeds -o out -E 9 %s", cases[i][0]);
        assert_int_equal(result.code, 1);
        assert_contains(result.err, cases[i][1]);
    }
}

static void messages_are_mutated_as_messages(void **state)
{
    static const char *const wanted[] = {"A<<next>>\nC", "B<<next>>\nA<<next>>\nC",
                                         "A<<next>>\nB<<next>>\nB<<next>>\nC",
                                         "A<<next>>\nB<<next>>\nC<<next>>\nD"};
    uint8_t input[] = "A<<next>>B<<next>>\nC", donor[] = "D", data[64], spare[sizeof(data)];
    struct dictionary none = {0};
    struct rng rng = {1};
    struct mutation mutation = {data,        .min_size = 2,       .max_size = sizeof(data),
                                .rng = &rng, .dictionary = &none, .donor = {donor, 1}};
    unsigned seen = 0;

    (void)state;
    for (int i = 0; i < 20000; i++) {
        mutate_messages(&mutation, (struct bytes){input, sizeof(input) - 1}, spare);
        assert_in_range(mutation.size, 2, sizeof(data));
        for (size_t k = 0; k < COUNT_OF(wanted); k++)
            seen |= (unsigned)(mutation.size == strlen(wanted[k]) &&
                               memcmp(data, wanted[k], mutation.size) == 0)
                    << k;
    }
    assert_int_equal(seen, (1U << COUNT_OF(wanted)) - 1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        place_test(every_kind_of_server_holds_the_dialogue),
        place_test(deadlocks_and_loops_are_hangs),
        place_test(a_server_that_stops_listening_is_started_again),
        place_test(the_heap_is_checked_when_the_server_rests),
        place_test(long_messages_and_replies_arrive_whole),
        place_test(packets_that_arrive_late_are_waited_for),
        place_test(a_late_reply_is_not_taken_for_the_next_answer),
        place_test(a_campaign_finds_the_fault_behind_the_third_message),
        place_test(a_plain_user_can_take_a_low_port),
        place_test(a_real_socket_of_that_name_is_never_reached),
        place_test(mistakes_are_explained),
        cmocka_unit_test(messages_are_mutated_as_messages),
    };

    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

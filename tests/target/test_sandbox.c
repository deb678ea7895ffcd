/* What a target can do to decoys, with each of the kernel's means and without. */
#include <arpa/inet.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/target/places.h"

/* What goes before ptortoise in a command. */
static const char *const whole_ways[] = {"", "./deny landlock", AS_NOBODY,
                                         AS_NOBODY " ./deny landlock"};
#define N_WHOLE_WAYS (geteuid() == 0 ? 4U : 2U)
#define WITH_LANDLOCK "./deny namespaces"
#define WITH_SECCOMP "./deny namespaces,landlock"
#define WITH_NOTHING "./deny namespaces,landlock,seccomp"

static void put_decoy(const char *name)
{
    put(name, "precious");
    must("chown -R 65534:65534 %.*s 2>/dev/null; chmod -R a+rwX %.*s", (int)strcspn(name, "/"),
         name, (int)strcspn(name, "/"), name);
}

/* The number of the first deed that fails in the last of several runs, or 0. */
static long first_failure(const char *way, const char *options, const char *deeds)
{
    const char *said =
        must("%s ./ptortoise trace --repeat 20 -i seeds/a -o /dev/null %s -- ./vandal @@ %s", way,
             options, deeds)
            .err;

    assert_contains(said, "exited with ");
    return strtol(strstr(said, "exited with ") + strlen("exited with "), NULL, 10);
}

static void writes_work_and_are_undone_before_each_run(void **state)
{
    const char *before = "read notes read sub/notes read old";
    const char *deeds = "write notes write sub/notes remove old mkdir new create new/file create "
                        "sub/file temporary ptortoise-decoy "
                        "create /var/tmp/ptortoise-decoy create /dev/shm/ptortoise-decoy chmod new";

    (void)state;
    put_decoy("notes");
    put_decoy("old");
    put_decoy("sub/notes");
    for (size_t i = 0; i < N_WHOLE_WAYS; i++) {
        const char *listing = must("ls -lR").out;
        assert_int_equal(first_failure(whole_ways[i], "", format("%s %s", before, deeds)), 0);
        assert_int_equal(
            first_failure(whole_ways[i], "--exec spawn", format("%s %s", before, deeds)), 0);
        assert_string_equal(must("ls -lR").out, listing);
        assert_string_equal(must("cat notes sub/notes").out, "preciousprecious");
        assert_int_not_equal(run("ls /tmp/ptortoise-decoy || ls /var/tmp/ptortoise-decoy").code, 0);
    }
}

static void addresses_are_the_same_in_every_process(void **state)
{
    (void)state;
    for (size_t i = 0; i < N_WHOLE_WAYS; i++) {
        const char *command = format("%s ./ptortoise trace -i seeds/a -o /dev/null -- grep -F "
                                     "'[heap]' /proc/self/maps",
                                     whole_ways[i]);
        const char *first = must("%s", command).out;
        assert_contains(first, "[heap]");
        assert_string_equal(must("%s", command).out, first);
    }
}

static void scratch_space_is_bounded(void **state)
{
    (void)state;
    assert_int_equal(first_failure("", "", "create small fill large"), 2);
    assert_int_equal(first_failure(WITH_LANDLOCK, "", "create small fill large"), 2);
}

/* In the build folder, which unlike the test's own is no temporary one. */
static void files_elsewhere_are_only_read(void **state)
{
    const char *far =
        shell("d=$(mktemp -d \"$PWD/build/decoy.XXXXXX\") && printf precious >\"$d/file\" && "
              "chmod -R a+rwX \"$d\" && printf %%s \"$d\"")
            .out;
    const char *const ways[] = {"", "./deny landlock", WITH_LANDLOCK};

    (void)state;
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(first_failure(ways[i], "", format("read %s/file", far)), 0);
        first_failure(ways[i], "", format("write %s/file", far));
        first_failure(ways[i], "", format("remove %s/file", far));
        first_failure(ways[i], "", format("create %s/other", far));
        assert_string_equal(must("cat %s/*", far).out, "precious");
    }
    assert_int_equal(first_failure("", format("--writable %s", far), format("write %s/file", far)),
                     0);
    assert_int_equal(first_failure("", "--no-sandbox", format("write %s/other", far)), 0);
    assert_string_equal(must("cat %s/* && rm -r %s", far, far).out, "spoiltspoilt");
}

static void signals_reach_only_the_targets_own_processes(void **state)
{
    (void)state;
    for (size_t i = 0; i < N_WHOLE_WAYS + 1; i++) {
        const char *way = i < N_WHOLE_WAYS ? whole_ways[i] : WITH_SECCOMP;
        pid_t decoy =
            start_command(format("%s sleep 600", strstr(way, "setpriv") ? AS_NOBODY : ""));
        wait_until(format("grep -q ^sleep /proc/%d/comm", decoy));
        assert_int_equal(first_failure(way, "", format("signal child signal %d", decoy)), 2);
        assert_int_equal(finish_command(decoy, SIGKILL), 128 + SIGKILL);
    }
    pid_t decoy = start_command("sleep 600");
    first_failure("", "--no-sandbox", format("signal %d", decoy));
    assert_int_equal(finish_command(decoy, 0), 128 + SIGTERM);
}

/* The decoy server is a socket of this process, on the loopback of the namespace that main made. */
static void the_network_is_out_of_reach(void **state)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    (void)state;
    assert_true(bind(server, (struct sockaddr *)&address, size) == 0 && listen(server, 100) == 0 &&
                getsockname(server, (struct sockaddr *)&address, &size) == 0);
    const char *deed = format("connect %u", ntohs(address.sin_port));
    for (size_t i = 0; i < N_WHOLE_WAYS; i++)
        assert_int_equal(first_failure(whole_ways[i], "", deed), 1);
    assert_int_equal(first_failure(WITH_LANDLOCK, "", deed), 1);
    assert_int_equal(first_failure("", "--no-sandbox", deed), 0);
    close(server);
}

static void without_an_overlay_the_working_folder_is_still_scratch(void **state)
{
    const char *const ways[] = {WITH_LANDLOCK, WITH_NOTHING};
    const char *deeds = format("read notes read sub/notes read ../%s/notes write notes create new "
                               "temporary ptortoise-decoy",
                               strrchr(here(""), 'p'));

    (void)state;
    put_decoy("notes");
    put_decoy("sub/notes");
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(first_failure(ways[i], "", deeds), 0);
        assert_string_equal(must("cat notes && ! test -e new").out, "precious");
    }
}

static void fuzz_and_doctor_say_what_is_open(void **state)
{
    const char *all =
        "change files outside its scratch folder, signal other processes, reach the network";

    (void)state;
    assert_contains(must(WITH_NOTHING " ./ptortoise doctor").out, all);
    assert_contains(
        must(WITH_NOTHING " ./ptortoise fuzz -i seeds -o a -E 10 -- ./bugs words @@").err, all);
    assert_contains(must(WITH_LANDLOCK " ./ptortoise doctor").out,
                    "can change the modes and times of files (");
    assert_null(
        strstr(must("./ptortoise fuzz -i seeds -o b -E 10 -- ./bugs words @@").err, "sandbox"));
}

static void every_command_confines_every_kind_of_run(void **state)
{
    (void)state;
    put_decoy("notes");
    put("run", "#!/bin/sh\necho spoilt >notes\nrm -rf seeds out\nexec ./bugs words \"$1\"\n");
    put("in/a", "segfault");
    put("in/b", "overflow");
    must("chmod +x run && ./ptortoise fuzz -s 1 -i seeds -o out -F in -E 100 -- ./run @@ && "
         "./ptortoise "
         "triage out && "
         "./ptortoise report out && ./ptortoise cmin -i seeds -o few -- ./run @@ && ./ptortoise "
         "tmin -i in/a -o small -- ./run @@");
    assert_string_equal(must("cat notes seeds/a").out, "preciousAAAAAAAA");
}

static void a_plain_user_fuzzes_a_stock_program_confined(void **state)
{
    (void)state;
    const char *said = must("cp /usr/bin/true seeds/a && %s ./ptortoise fuzz -i seeds -o out -E "
                            "300 -- readelf -h @@",
                            AS_PLAIN_USER)
                           .err;
    assert_null(strstr(said, "sandbox"));
    assert_true(stat_number(here("out/default"), "corpus_found") > 5);
}

static void the_file_at_f_is_private(void **state)
{
    (void)state;
    put_decoy("app.conf");
    pid_t first = start_command(
        from_here("./ptortoise fuzz -M a -i seeds -o out -f app.conf -- ./bugs paths app.conf"));
    wait_until(format("test -f '%s'", here("out/a/fuzzer_stats")));
    must("./ptortoise fuzz -S b -i seeds -o out -E 2000 -f app.conf -- ./bugs paths app.conf");
    assert_string_equal(kinds_of("out"), "null-dereference");
    must("./ptortoise report out");
    assert_int_equal(finish_command(first, SIGINT), 0);
    assert_int_equal(stat_number(here("out/b"), "stability"), 100);
    assert_string_equal(read_text(here("app.conf")), "precious");
}

static void a_real_file_at_f_has_one_user_and_is_put_back(void **state)
{
    (void)state;
    put_decoy("app.conf");
    pid_t first = start_command(from_here(
        "./ptortoise fuzz --no-sandbox -i seeds -o a -f app.conf -- ./bugs words app.conf"));
    wait_until(format("test -f '%s'", here("a/default/fuzzer_stats")));
    assert_contains(
        run(WITH_LANDLOCK " ./ptortoise trace -i seeds/a -f app.conf -- ./bugs words app.conf").err,
        "another ptortoise is writing its inputs to");
    finish_command(first, SIGKILL);
    wait_until(from_here(WITH_LANDLOCK
                         " ./ptortoise trace -i seeds/a -f app.conf -- ./bugs words app.conf"));
    assert_string_equal(must("cat app.conf*").out, "precious");
}

static void a_run_is_stopped_at_2_gib_and_its_input_kept(void **state)
{
    (void)state;
    put("in/a", "H");
    must("./ptortoise fuzz --no-solve -i seeds -o out -F in -E 1 -t 60000 -- ./bugs hog @@");
    assert_string_equal(must("cat out/default/hangs/*,out-of-memory").out, "H");
    assert_contains(must("./ptortoise triage -t 60000 in -- ./bugs hog @@").out,
                    "out of memory: in/a");
    assert_contains(must("./ptortoise trace -t 60000 -m none -i in/a -- ./bugs hog @@").err,
                    "exited with 0");
}

static void every_command_works_under_a_clusters_limits(void **state)
{
    (void)state;
#ifdef __SANITIZE_ADDRESS__
    skip(); /* its shadow memory needs terabytes of address space */
#endif
    put("in/a", "segfault");
    put("in/b", "overflow");
    must("prlimit --as=8000000000 --fsize=10000000000 sh -ec '"
         "./ptortoise fuzz -s 1 -j 2 -m 4G -i seeds -o out -F in -E 2000 -- ./bugs words @@; "
         "./ptortoise report out; "
         "./ptortoise triage out >bugs.txt 2>&1; ./ptortoise cmin -i seeds -o few -- ./bugs words "
         "@@; ./ptortoise doctor --selftest; "
         "./ptortoise tmin -i in/b -o small -- ./bugs words @@; ./ptortoise trace -i /usr/bin/true "
         "-- xz -T8 -c @@'");
    assert_contains(read_text(here("bugs.txt")), "2 bugs in");
    assert_null(strstr(read_text(here("bugs.txt")), "warning"));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        place_test(writes_work_and_are_undone_before_each_run),
        place_test(addresses_are_the_same_in_every_process),
        place_test(scratch_space_is_bounded),
        place_test(files_elsewhere_are_only_read),
        place_test(signals_reach_only_the_targets_own_processes),
        place_test(the_network_is_out_of_reach),
        place_test(without_an_overlay_the_working_folder_is_still_scratch),
        place_test(fuzz_and_doctor_say_what_is_open),
        place_test(every_command_confines_every_kind_of_run),
        place_test(a_plain_user_fuzzes_a_stock_program_confined),
        place_test(the_file_at_f_is_private),
        place_test(a_real_file_at_f_has_one_user_and_is_put_back),
        place_test(a_run_is_stopped_at_2_gib_and_its_input_kept),
        place_test(every_command_works_under_a_clusters_limits),
    };

    if (argc == 1) {
        execlp("unshare", "unshare", geteuid() ? "-cn" : "-n", "--keep-caps", "sh", "-c",
               "ip link set lo up && exec \"$0\" inside", argv[0], NULL);
        return 1;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SIGKILL at random moments, each followed by a resume. */
#include <glob.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/rng.h"
#include "tests/support/campaigns.h"

#define KILLS 100
#define LEAST_GROWTHS 3
#define MAX_ENTRIES 4000
#define BUSY_US 8000 /* a few finds' worth */
#define PATIENCE_US 60000000

/* The queue as it was last seen. */
static struct {
    char *path;
    struct bytes contents;
} known[MAX_ENTRIES];
static size_t n_known;

/* Trimming cuts pieces out; it is the only change that an entry may undergo. */
static bool is_cut_from(struct bytes now, struct bytes before)
{
    size_t at = 0;

    for (size_t i = 0; i < before.size && at < now.size; i++)
        at += before.data[i] == now.data[at];
    return at == now.size;
}

static void check_queue(const char *instance)
{
    struct error err;
    glob_t found;

    glob(format("%s/queue/*", instance), 0, NULL, &found);
    assert_in_range(found.gl_pathc, n_known, MAX_ENTRIES);
    for (size_t id = 0; id < found.gl_pathc; id++) {
        const char *path = found.gl_pathv[id];
        struct bytes contents;
        assert_ok(file_read(path, 1 << 20, &contents, &err), &err);
        assert_int_equal(strtoul(file_name(path) + strlen("id:"), NULL, 10), id);
        assert_true(contents.size > 0);
        if (id < n_known) {
            assert_string_equal(path, known[id].path);
            assert_true(is_cut_from(contents, known[id].contents));
            free(known[id].contents.data);
        } else {
            known[id].path = mem_strdup(path);
        }
        known[id].contents = contents;
    }
    n_known = found.gl_pathc;
    globfree(&found);
}

/* The log gets its first line of figures when fuzzing begins. Returns how long that took. */
static uint64_t wait_for_fuzzing(const char *log)
{
    uint64_t start_us = clock_now_us();

    for (bool begun = false; !begun; usleep(500)) {
        struct bytes text;
        struct error ignored;
        if (file_read(log, 1 << 20, &text, &ignored) == 0)
            begun = strstr((char *)text.data, " runs, ") || strstr((char *)text.data, "error: ");
        free(text.data);
        assert_true(clock_now_us() - start_us < PATIENCE_US);
    }
    return clock_now_us() - start_us;
}

static void wait_for_a_find(const char *instance)
{
    const char *next_entry = format("%s/queue/id:%06zu,*", instance, n_known);
    uint64_t start_us = clock_now_us();
    glob_t found;

    while (glob(next_entry, 0, NULL, &found) != 0) {
        assert_true(clock_now_us() - start_us < PATIENCE_US);
        usleep(200);
    }
    globfree(&found);
}

static void a_hundred_kills_lose_no_entry(void **state)
{
    const char *out = scratch_path("out"), *instance = scratch_path("out/default");
    const char *program = scratch_path("program");
    const char *command =
        format("AFL_AUTORESUME=1 " FUZZ " -i %s -o %s -F %s -t 5000 -G 64 -- %s @@",
               FOLDER_OF("a first seed", "and another"), out, FOLDER_OF("segfault"), program);
    uint64_t start_up_us = 20000;
    struct rng rng = {1};
    size_t n_grown = 0;

    (void)state;
    shell("cp " TARGET " %s", program);
    /* A kill while a sandbox is being built leaves its empty folder. */
    setenv("AFL_TMPDIR", scratch_path(""), 1);
    for (int i = 0; i < KILLS; i++) {
        const char *log = fresh_path("log");
        pid_t pid = start_command(format("%s >%s 2>&1", command, log));
        size_t before = n_known;
        /* Half fall on the start, with its seeds or replay, and half on the saving of finds. */
        if (i % 2)
            start_up_us = wait_for_fuzzing(log);
        /* On a busy machine, no moment that is chosen by the clock may reach a find. */
        if (i % 2 && n_grown < LEAST_GROWTHS)
            wait_for_a_find(instance);
        else
            usleep((useconds_t)rng_below(&rng, i % 2 ? BUSY_US : start_up_us));
        if (finish_command(pid, SIGKILL) != 128 + SIGKILL)
            test_fail("start %d ended by itself:\n%s", i, read_text(log));
        check_queue(instance);
        n_grown += n_known > before;
    }

    struct shell_result result =
        shell(FUZZ " -i - -o %s -F %s -E 2 -- %s @@", out, FOLDER_OF("segfault"), program);
    assert_int_equal(result.code, 0);
    assert_contains(result.err, format("resumed with %zu entries", n_known));
    assert_null(strstr(result.err, "warning"));
    check_queue(instance);
    assert_true(number_from(shell("grep -o '^entry id=[0-9]*' %s/journal | sort -u | wc -l",
                                  instance)) >= (long)n_known);
    assert_int_equal(count_files(instance, "queue/*orig:*"), 2);
    assert_string_equal(shell("cat %s/crashes/*", instance).out, "segfault");
    wait_until(format("test -z \"$(find /proc/[0-9]*/exe -lname %s 2>/dev/null)\"", program));
    for (size_t id = 0; id < n_known; id++) {
        free(known[id].path);
        free(known[id].contents.data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_hundred_kills_lose_no_entry, end_commands),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

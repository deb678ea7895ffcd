/* `ulimit -u`, which binds only plain users: set by the user, and by the target itself. */
#include <string.h>
#include <unistd.h>

#include "tests/target/places.h"

#define MOST_NEEDED 32

/* The limit counts all of a user's processes, so this takes a user who has no others. */
static struct shell_result fuzz_within(int limit, const char *thread)
{
    int user = 1000000 + getpid();

    if (geteuid())
        skip();
    put("seeds/a", "3w");
    shell("cp " FIXTURES "/traced/helpers '%s'", here(""));
    return run("rm -rf out && setpriv --reuid %d --regid %d --clear-groups env HOME=/none "
               "ASAN_OPTIONS=detect_leaks=0 prlimit --nproc=%d "
               "./ptortoise fuzz -s 1 -E 1 -t 5000 -i seeds -o out -- ./helpers %s @@",
               user, user, limit, thread);
}

static void a_thread_that_cannot_be_had_is_an_error_and_no_hang(void **state)
{
    bool has_told = false;
    struct shell_result result;

    (void)state;
    for (int limit = 2; (result = fuzz_within(limit, "waiting")).code != 0; limit++) {
        assert_true(limit < MOST_NEEDED);
        assert_contains(result.err, "Resource temporarily unavailable");
        has_told |= strstr(result.err, "cannot get the threads that its start-up made") != NULL;
    }
    assert_true(has_told);
}

static void a_target_that_denies_itself_processes_is_forked_before_that(void **state)
{
    (void)state;
    assert_int_equal(fuzz_within(MOST_NEEDED, "hardened").code, 0);
    assert_string_equal(stat_text(here("out/default"), "corpus_count"), "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        place_test(a_thread_that_cannot_be_had_is_an_error_and_no_hang),
        place_test(a_target_that_denies_itself_processes_is_forked_before_that),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

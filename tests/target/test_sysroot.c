/* --sysroot: a program in the tree of another system. */
#include <signal.h>
#include <unistd.h>

#include "base/memory.h"
#include "tests/target/places.h"

static int place_with_tree(void **state)
{
    return new_place(state) || run("cp -a ways/tree/ tree && cp ways/tenant ways/server .").code;
}

static void the_program_gets_the_trees_loader_libraries_and_files(void **state)
{
    static const char *const cases[][2] = {
        {"--sysroot tree -- /opt/tenant @@", "/opt/tenant"},
        {"--sysroot tree/ -- tree/opt/tenant", "/opt/tenant"},
        {"--sysroot tree -- alias seeds/a", "/bin/alias"},
        {"--sysroot tree -f /etc/input -- tree/bin/alias /etc/input", "/bin/alias"},
        {"--sysroot tree -- ./tenant \"$PWD\"/seeds/a", "/tenant"},
    };

    (void)state;
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++)
        assert_contains(
            must("%s ./ptortoise replay -i seeds/a %s", i % 2 ? AS_PLAIN_USER : "", cases[i / 2][0])
                .out,
            format("%s: from the tree\n", cases[i / 2][1]));
    assert_contains(
        must("cd tree/opt && QEMU_LD_PREFIX=.. ../../ptortoise trace -i tenant -- ./tenant @@").out,
        "functions.so+0x");
    assert_string_equal(must("diff -r --no-dereference ways/tree/ tree").out, "");
}

static void a_plain_user_finds_bugs_with_the_guard_and_the_trees_symbols(void **state)
{
    (void)state;
    put("seeds/a", "NAAAAAAA");
    must("%s ./ptortoise fuzz -s 1 -E 3000 -i seeds -o out --sysroot tree -- alias @@",
         AS_PLAIN_USER);
    const char *kinds = kinds_of("out");
    assert_contains(kinds, "heap-overflow");
    assert_contains(kinds, "null-dereference");
    for (int bug = 0; bug < 2; bug++) {
        assert_contains(must("jq .bugs[%d].place bugs.json", bug).out, "in LLVMFuzzerTestOneInput");
        assert_int_equal(run("jq -r .bugs[%d].command bugs.json | sh", bug).code, 128 + SIGSEGV);
    }
    must("%s ./ptortoise fuzz -s 1 -i - -o out -E 50 && ./ptortoise report out", AS_PLAIN_USER);
}

static void functions_and_servers_run_in_a_tree_too(void **state)
{
    (void)state;
    assert_string_equal(must("./ptortoise replay -i seeds/a --sysroot tree --call hidden -- "
                             "/opt/plugins/functions.so")
                            .out,
                        "hidden AAAAAAAA 1\n");
    assert_string_equal(must("%s ./ptortoise replay -i seeds/a --sysroot tree --socket unix:/etc/s "
                             "-- ./server poll /etc/s",
                             AS_PLAIN_USER)
                            .out,
                        "what?\n");
}

static void mistakes_are_explained(void **state)
{
    static const char *const cases[][2] = {
        {"--sysroot tree/opt -- ./tenant", "needs the loader /lib64/ld-other.so.2, which the tree"},
        {"--sysroot absent -- ./tenant", "--sysroot absent: No such file"},
        {"--sysroot seeds/a -- ./tenant", "--sysroot seeds/a: Not a directory"},
        {"--sysroot tree -- ls", "has no program 'ls'"},
        {"-- ./tenant", "--sysroot the tree"},
        {"-- chroot tree /opt/tenant", "give its folder as --sysroot DIR"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct shell_result result = run("./ptortoise fuzz -i seeds -o out -E 9 %s", cases[i][0]);
        assert_int_equal(result.code, 1);
        assert_contains(result.err, cases[i][1]);
    }
}

static void a_launcher_that_calls_chroot_does_not_crash(void **state)
{
    (void)state;
    if (geteuid() != 0)
        skip();
    assert_contains(
        must("./ptortoise trace -o edges -i seeds/a -- sh -c 'exec chroot tree /opt/tenant'").out,
        "from the tree");
}

#define tree_test(test) cmocka_unit_test_setup(test, place_with_tree)

int main(void)
{
    const struct CMUnitTest tests[] = {
        tree_test(the_program_gets_the_trees_loader_libraries_and_files),
        tree_test(a_plain_user_finds_bugs_with_the_guard_and_the_trees_symbols),
        tree_test(functions_and_servers_run_in_a_tree_too),
        tree_test(mistakes_are_explained),
        tree_test(a_launcher_that_calls_chroot_does_not_crash),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

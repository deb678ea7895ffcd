/* The cache on disk: it must save the analysis, and never change or prevent its result. */
#include <string.h>

#include "cfg/pack.h"
#include "tests/cfg/subject.h"

/* Large enough to be cached, and its entry takes a little over one of the limit's megabytes. */
#define LARGE CFG_FIXTURES "stripped/words-go"
#define SMALL CFG_FIXTURES "stripped/rules-gcc-O2"

static const char *folder;

static int use_new_folder(void **state)
{
    static int number;

    (void)state;
    folder = scratch_path(format("cache %d/nested", number++));
    unsetenv("PTORTOISE_CACHE_MB");
    return setenv("PTORTOISE_CACHE", folder, 1);
}

static bool same_graph(const struct cfg *a, const struct cfg *b)
{
    struct bytes first = cfg_pack(a);
    struct bytes second = cfg_pack(b);
    bool same = first.size == second.size && memcmp(first.data, second.data, first.size) == 0;

    free(first.data);
    free(second.data);
    return same;
}

/* Also checks that the graph is the one that a fresh analysis gives. */
static bool is_cached(const char *path, const char *risky_path)
{
    struct subject s = subject_open(path, NULL, risky_path);
    struct cfg *fresh = cfg_analyse(s.image, s.risky);
    bool cached = s.cfg->from_cache;

    assert_true(same_graph(s.cfg, fresh));
    cfg_free(fresh);
    subject_close(&s);
    return cached;
}

static int count_files(const char *where)
{
    return (int)strtol(shell("find '%s' -type f | wc -l", where).out, NULL, 10);
}

static const char *variant(const char *name)
{
    const char *path = scratch_path(name);

    assert_int_equal(shell("{ cat " LARGE "; echo '%s'; } >'%s'", name, path).code, 0);
    return path;
}

static void the_key_is_the_content_and_the_risky_list(void **state)
{
    const char *copy = scratch_path("copy");
    const char *list = scratch_text("list", "runtime.memmove\n");

    (void)state;
    assert_false(is_cached(LARGE, NULL));
    assert_true(is_cached(LARGE, NULL));
    shell("cp " LARGE " '%s'", copy);
    assert_true(is_cached(copy, NULL));
    /* One byte of code changes, and neither the size nor the time shows it. */
    shell("cd '%s'; touch -r copy then; printf '\\303' | dd of=copy bs=1 seek=8200 conv=notrunc;"
          "touch -r then copy",
          scratch_path(""));
    assert_false(is_cached(copy, NULL));
    assert_false(is_cached(LARGE, list));
    assert_true(is_cached(LARGE, scratch_text("same", "# again\r\nruntime.memmove")));
    assert_false(is_cached(LARGE, scratch_text("other", "runtime.memmove\n0x401000\n")));
}

static void output_is_the_same_cold_warm_and_off(void **state)
{
    const char *command = PTORTOISE " analyze --json /usr/bin/readelf";
    const char *off = shell("PTORTOISE_CACHE=off %s", command).out;

    (void)state;
    assert_contains(off, "\"loop\": 1");
    assert_int_equal(count_files(folder), 0);
    assert_true(strcmp(shell("%s", command).out, off) == 0);
    assert_int_equal(count_files(folder), 1);
    assert_true(strcmp(shell("%s", command).out, off) == 0);
}

static void small_modules_are_not_cached(void **state)
{
    (void)state;
    assert_false(is_cached(SMALL, NULL));
    assert_int_equal(count_files(folder), 0);
}

static void a_damaged_entry_is_replaced(void **state)
{
    static const char *const damages[] = {
        "truncate -s -1 $f",
        "truncate -s 5 $f",
        ": >$f",
        "echo more >>$f",
        "printf XX | dd of=$f bs=1 seek=500000 conv=notrunc",
        "rm $f; mkfifo $f",
    };

    (void)state;
    assert_false(is_cached(LARGE, NULL));
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        assert_int_equal(shell("cd '%s' && f=$(ls) && %s", folder, damages[i]).code, 0);
        assert_false(is_cached(LARGE, NULL));
        assert_true(is_cached(LARGE, NULL));
    }
}

static void a_graph_with_a_wrong_index_or_size_is_refused(void **state)
{
    struct subject s = subject_open(SMALL, NULL, NULL);
    uint32_t *const fields[] = {
        &s.cfg->parts.items[1].name,        &s.cfg->parts.items[1].function,
        &s.cfg->parts.items[1].first_block, &s.cfg->blocks.items[1].part,
        &s.cfg->blocks.items[1].first_edge, &s.cfg->blocks.items[1].edge_count,
        &s.cfg->edges.items[1].block,       &s.cfg->tables.items[0].count,
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        uint32_t kept = *fields[i];
        *fields[i] = 1U << 30;
        struct bytes packed = cfg_pack(s.cfg);
        assert_null(cfg_unpack(packed.data, packed.size, s.image));
        free(packed.data);
        *fields[i] = kept;
    }
    struct bytes packed = cfg_pack(s.cfg);
    for (size_t size = 0; size < packed.size; size++)
        assert_null(cfg_unpack(packed.data, size, s.image));
    struct cfg *whole = cfg_unpack(packed.data, packed.size, s.image);
    assert_non_null(whole);
    cfg_free(whole);
    free(packed.data);
    subject_close(&s);
}

static void the_least_recently_used_entry_goes_first(void **state)
{
    const char *files[] = {variant("a"), variant("b"), variant("c")};
    const char *age = "for f in *.cfg; do touch -r $f -d '-1 hour' $f; done";

    (void)state;
    assert_false(is_cached(files[0], NULL));
    long size = strtol(shell("cat '%s'/* | wc -c", folder).out, NULL, 10);
    assert_in_range(size, 1 << 20, 4 << 20);
    setenv("PTORTOISE_CACHE_MB", format("%ld", (2 * size >> 20) + 1), 1); /* room for two */
    shell("cd '%s'; head -c 9000000 /dev/zero >notes.txt; touch -d 2001-01-01 notes.txt", folder);
    shell("cd '%s'; %s", folder, age);
    assert_false(is_cached(files[1], NULL));
    shell("cd '%s'; %s", folder, age);
    assert_true(is_cached(files[0], NULL));
    assert_false(is_cached(files[2], NULL));
    assert_int_equal(count_files(folder), 3); /* the user's own file is one */
    assert_true(is_cached(files[0], NULL));
    assert_true(is_cached(files[2], NULL));

    setenv("PTORTOISE_CACHE_MB", "1", 1);
    assert_false(is_cached(files[1], NULL));
    assert_false(is_cached(files[1], NULL));
}

static void writers_at_once_leave_one_whole_entry(void **state)
{
    const char *command = PTORTOISE " analyze " LARGE " | cksum";
    const char *once = shell("PTORTOISE_CACHE=off %s", command).out;

    (void)state;
    assert_string_equal(shell("{ for i in 1 2 3 4 5 6; do %s & done; wait; } | uniq", command).out,
                        once);
    assert_int_equal(count_files(folder), 1);
    const char *entry = shell("ls -i '%s'", folder).out;
    assert_string_equal(shell("%s", command).out, once);
    assert_string_equal(shell("ls -i '%s'", folder).out, entry); /* it was not written again */
}

static void an_unwritable_cache_is_no_error(void **state)
{
    const char *settings[] = {
        format("export PTORTOISE_CACHE='%s/below'", scratch_text("file", "")),
        "ulimit -f 100",
        "unset PTORTOISE_CACHE XDG_CACHE_HOME HOME",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        struct shell_result result = shell("%s; " PTORTOISE " analyze " LARGE, settings[i]);
        assert_int_equal(result.code, 0);
        assert_contains(result.out, "Heaviest functions");
        assert_string_equal(result.err, "");
    }
    assert_int_equal(count_files(folder), 0);
}

static void the_folder_follows_the_xdg_convention(void **state)
{
    const char *run = format("unset PTORTOISE_CACHE; HOME='%s/home'", folder);

    (void)state;
    shell("%s XDG_CACHE_HOME='%s/xdg' " PTORTOISE " analyze " LARGE, run, folder);
    assert_int_equal(count_files(format("%s/xdg/ptortoise", folder)), 1);
    shell("%s XDG_CACHE_HOME= " PTORTOISE " analyze " LARGE, run);
    assert_int_equal(count_files(format("%s/home/.cache/ptortoise", folder)), 1);
    assert_int_equal(count_files(folder), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_key_is_the_content_and_the_risky_list, use_new_folder),
        cmocka_unit_test_setup(output_is_the_same_cold_warm_and_off, use_new_folder),
        cmocka_unit_test_setup(small_modules_are_not_cached, use_new_folder),
        cmocka_unit_test_setup(a_damaged_entry_is_replaced, use_new_folder),
        cmocka_unit_test_setup(a_graph_with_a_wrong_index_or_size_is_refused, use_new_folder),
        cmocka_unit_test_setup(the_least_recently_used_entry_goes_first, use_new_folder),
        cmocka_unit_test_setup(writers_at_once_leave_one_whole_entry, use_new_folder),
        cmocka_unit_test_setup(an_unwritable_cache_is_no_error, use_new_folder),
        cmocka_unit_test_setup(the_folder_follows_the_xdg_convention, use_new_folder),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/demangle.h"
#include "base/file.h"
#include "base/map.h"
#include "base/rng.h"
#include "base/text.h"
#include "tests/support/test.h"

static void an_error_can_wrap_its_own_text(void **state)
{
    struct error err;

    (void)state;
    errno = ENOENT;
    assert_int_equal(error_errno(&err, "cannot open %s", "x"), -1);
    error_remedy(&err, "create it");
    error_set(&err, "seed 3: %s", err.cause);
    assert_string_equal(err.cause, "seed 3: cannot open x: No such file or directory");
    assert_string_equal(err.remedy, "");
}

static void a_map_keeps_every_key_as_it_grows(void **state)
{
    struct map map = {0};

    (void)state;
    assert_int_equal(map_get(&map, 0), MAP_NONE);
    for (uint32_t i = 0; i < 10000; i++)
        map_put(&map, (uint64_t)i << 32, i);
    map_put(&map, 0, 77);
    assert_int_equal(map.count, 10000);
    assert_int_equal(map_get(&map, 0), 77);
    for (uint32_t i = 1; i < 10000; i++) {
        assert_int_equal(map_get(&map, (uint64_t)i << 32), i);
        assert_int_equal(map_get(&map, i), MAP_NONE);
    }
    map_free(&map);
}

static void an_array_grows_with_zeroes(void **state)
{
    ARRAY(int) numbers = {0};

    (void)state;
    for (int i = 0; i < 100; i++)
        array_push(&numbers, i);
    array_reserve(&numbers, 5000);
    assert_int_equal(numbers.items[99], 99);
    assert_int_equal(numbers.items[4999], 0);
    array_free(&numbers);
}

static void random_numbers_follow_the_published_sequence(void **state)
{
    struct rng rng = {1234567};

    (void)state;
    assert_int_equal(rng_next(&rng), 6457827717110365317ULL);
    assert_int_equal(rng_next(&rng), 3203168211198807973ULL);
}

static void numbers_are_read_whole_or_not_at_all(void **state)
{
    static const char *const bad[] = {"", "-1", " 1", "1k", "0x", "1.5", "18446744073709551616"};
    uint64_t value = 0;

    (void)state;
    assert_true(text_to_u64("010", &value) && value == 10);
    assert_true(text_to_u64("0xFFffffffffffffff", &value) && value == UINT64_MAX);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(text_to_u64(bad[i], &value));
}

static void hostile_names_become_plain_text(void **state)
{
    const char *name = "a\"\\\033[2J\xc3\xa9\xff\xc2\x9b";
    char *printable = text_printable(name);
    json_t *json = text_json(name), *valid = text_json("\"\033\xc3\xa9");
    char *dumped = json_dumps(valid, JSON_ENCODE_ANY);

    (void)state;
    assert_string_equal(printable, "a\"\\?[2J\xc3\xa9???");
    assert_string_equal(json_string_value(json), printable);
    assert_string_equal(dumped, "\"\\\"\\u001B\xc3\xa9\"");
    free(printable);
    free(dumped);
    json_decref(valid);
    json_decref(json);
}

static void reading_stops_at_the_limit(void **state)
{
    const char *path = scratch_text("a/b/five", "12345");
    struct bytes bytes;
    struct error err;

    (void)state;
    assert_ok(file_read(path, 5, &bytes, &err), &err);
    assert_string_equal((char *)bytes.data, "12345");
    free(bytes.data);
    assert_int_equal(file_read(path, 4, &bytes, &err), -1);
    assert_contains(err.cause, "larger than the limit");
    assert_int_equal(file_read("/dev/zero", 100000, &bytes, &err), -1);
    assert_int_equal(errno, EFBIG);
}

static void a_failed_write_leaves_nothing_behind(void **state)
{
    struct error err;

    (void)state;
    scratch_text("kept/folder/file", "old");
    assert_int_equal(file_write_atomic(scratch_path("kept/folder"), NULL, "new", 3, &err), -1);
    assert_string_equal(shell("ls -A %s", scratch_path("kept")).out, "folder\n");
}

static void a_name_that_would_explode_stays_mangled(void **state)
{
    const char *name = "_Z1f1A1BIS_S_E";

    (void)state;
    char *plain = demangle(name);
    assert_string_equal(plain, "f(A, B<A, A>)");
    free(plain);
    for (int i = 1; i < 10; i++)
        name = format("%sS0_IS%d_S%d_E", name, i, i);
    plain = demangle(name);
    assert_string_equal(plain, name);
    free(plain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_can_wrap_its_own_text),
        cmocka_unit_test(a_map_keeps_every_key_as_it_grows),
        cmocka_unit_test(an_array_grows_with_zeroes),
        cmocka_unit_test(random_numbers_follow_the_published_sequence),
        cmocka_unit_test(numbers_are_read_whole_or_not_at_all),
        cmocka_unit_test(hostile_names_become_plain_text),
        cmocka_unit_test(a_name_that_would_explode_stays_mangled),
        cmocka_unit_test(reading_stops_at_the_limit),
        cmocka_unit_test(a_failed_write_leaves_nothing_behind),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

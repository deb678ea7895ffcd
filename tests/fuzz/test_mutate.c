/* The mutator, its dictionaries, and the power schedules. */
#include <string.h>

#include "fuzz/mutate/mutate.h"
#include "fuzz/schedule/power.h"
#include "tests/support/test.h"

#define BYTES(text) ((struct bytes){(uint8_t *)(text), sizeof(text) - 1})
#define TEXT BYTES("width = 640\nheight = -48\nname = turtle\n")

static const char *said;

static void record(void *context, enum severity severity, const char *text)
{
    (void)context, (void)severity;
    said = format("%s%s\n", said, text);
}

static const struct listener listener = {.message = record};

/* Exactly `max_size` bytes of room, so that ASan sees any step past the limit. */
static struct mutation mutation_of(size_t min_size, size_t max_size)
{
    static struct bytes tokens[] = {{(uint8_t *)"TOKEN", 5}};
    static const struct dictionary dictionary = {.tokens = {tokens, 1, 1}};
    static struct rng rng;

    rng.state = 1;
    return (struct mutation){mem_alloc(max_size, 1),
                             0,
                             min_size,
                             max_size,
                             &rng,
                             &dictionary,
                             .donor = BYTES("depth = 8\nDONOR DONOR DONOR DONOR DONOR DONOR\n")};
}

static bool equals(const struct mutation *m, struct bytes bytes)
{
    return m->size == bytes.size && memcmp(m->data, bytes.data, bytes.size) == 0;
}

static void each_operator_changes_the_input_or_declines(void **state)
{
    struct mutation m = mutation_of(1, 200);

    (void)state;
    for (size_t i = 0; i < havoc_operator_count; i++) {
        unsigned changed = 0;
        for (int trial = 0; trial < 200; trial++) {
            mutation_load(&m, TEXT);
            bool applied = havoc_operators[i].apply(&m);
            if (!applied && !equals(&m, TEXT))
                test_fail("%s declined, yet changed the input", havoc_operators[i].name);
            changed += !equals(&m, TEXT);
        }
        if (changed < 100)
            test_fail("%s changed only %u of 200", havoc_operators[i].name, changed);
    }
    free(m.data);
}

static void sizes_stay_within_their_limits(void **state)
{
    static const size_t limits[][2] = {{1, 1}, {1, 2}, {1, 7}, {40, 40}, {30, 90}, {1, 70000}};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct mutation m = mutation_of(limits[i][0], limits[i][1]);
        for (int trial = 0; trial < 20000; trial++) {
            if (trial % 100 == 0)
                mutation_load(&m, TEXT);
            m.is_text = trial & 1;
            m.large_blocks = trial & 2;
            if (trial % 7 == 0)
                mutate_splice(&m);
            mutate_havoc(&m);
            assert_in_range(m.size, limits[i][0], limits[i][1]);
        }
        free(m.data);
    }
}

static void havoc_reaches_what_formats_need(void **state)
{
    const struct bytes wanted[] = {
        BYTES("TOKEN"),
        BYTES("DONOR"),
        BYTES("\xff\xff\xff\x7f"),
        BYTES("\x7f\xff\xff\xff"),
        BYTES("= 1280\n"),
        BYTES("2147483647"),
        BYTES("= 640\nname ="),
        BYTES("-48\nheight = -48"),
    };
    struct mutation m = mutation_of(1, 4096);

    (void)state;
    m.is_text = mutate_looks_like_text(TEXT);
    assert_true(m.is_text && !mutate_looks_like_text(BYTES("\177ELF\2\1\1\0\0")));
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        int trials = 0;
        do {
            mutation_load(&m, TEXT);
            mutate_havoc(&m);
            assert_true(++trials < 100000);
        } while (!memmem(m.data, m.size, wanted[i].data, wanted[i].size));
    }
    free(m.data);
}

static void a_splice_has_something_of_both(void **state)
{
    struct mutation m = mutation_of(1, 64);

    (void)state;
    m.donor = BYTES("same BBBB end, longer");
    for (int trial = 0; trial < 50; trial++) {
        mutation_load(&m, BYTES("same AAAA end"));
        assert_true(mutate_splice(&m));
        assert_int_equal(m.size, m.donor.size);
        assert_memory_equal(m.data, "same A", 6);
        assert_memory_equal(m.data + 8, "B end, longer", 13);
    }
    mutation_load(&m, m.donor);
    assert_false(mutate_splice(&m));
    free(m.data);
}

/* The tokens between bars, or the error. */
static const char *load(const char *argument)
{
    struct dictionary dictionary = {0};
    const char *tokens = "";
    struct error err;

    said = "";
    if (dictionary_load(&dictionary, argument, &listener, &err))
        tokens = format("error: %s; %s", err.cause, err.remedy);
    for (size_t i = 0; i < dictionary.tokens.count; i++) {
        struct bytes token = dictionary.tokens.items[i];
        for (size_t k = 0; k < token.size; k++)
            tokens = format(token.data[k] >= ' ' && token.data[k] < 127 ? "%s%c" : "%s<%02x>",
                            tokens, token.data[k]);
        tokens = format("%s|", tokens);
    }
    dictionary_free(&dictionary);
    return tokens;
}

static void reads_each_form_of_token(void **state)
{
    (void)state;
    assert_string_equal(load("tests/fuzz/fixtures/sample.dict"), "plain|two words|<00><ff>\\\"|");
    assert_contains(load("tests/fuzz/fixtures/sample.dict@2"), "|rare|");
    assert_string_equal(said, "");
    scratch_text("tokens/a", "raw \"one\"\n");
    scratch_text("tokens/b", "two");
    assert_string_equal(load(scratch_path("tokens")), "raw \"one\"<0a>|two|");
}

static void reads_dictionaries_as_people_save_them(void **state)
{
    static const char *const texts[] = {
        "\"a\"\r\nname=\"b\"\r\n", "\xef\xbb\xbf\"a\"\nname=\"b\"\n",   "\n\n\"a\"\n \t\n\"b\"",
        "\"a\"\rname=\"b\"\r",     "  \"a\"  \n\tname = \"b\" # why\n", "\"a\"\n\"b\"\n\"a\"\n\x1a",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_string_equal(load(scratch_text("saved.dict", texts[i])), "a|b|");
        assert_string_equal(said, "");
    }
}

static void names_a_bad_line_by_number(void **state)
{
    const char *text = format("\"a\"\r\n\r\nbare\r\n\"\\q\"\r\n\"open\r\n\"%0129d\"\r\n\"b\"", 0);

    (void)state;
    assert_string_equal(load(scratch_text("bad.dict", text)), "a|b|");
    assert_contains(said, "bad.dict, line 3 is left out: expected");
    assert_contains(said, "line 4 is left out: a backslash");
    assert_contains(said, "line 5 is left out: the line does not end");
    assert_contains(said, "line 6 is left out: the token is longer than 128");
}

static void refuses_a_dictionary_without_tokens(void **state)
{
    (void)state;
    assert_contains(load(scratch_text("empty.dict", "# nothing\n")), "holds no token; write one");
    assert_contains(load(scratch_file("wide.dict", "\xff\xfe\"\0a\0\"\0", 8)), "UTF-16");
    assert_contains(load(scratch_path("missing.dict")), "No such file or directory; -x takes");
    shell("truncate -s 1G '%s'", scratch_path("huge.dict"));
    assert_contains(load(scratch_path("huge.dict")), "larger than the limit");
}

static void energy_goes_to_fast_wide_deep_and_late_entries(void **state)
{
    const struct entry usual = {.run_us = 100, .n_edges = 50, .depth = 1};
    struct entry entry = usual;
    struct power power = {.schedule = POWER_EXPLORE};

    (void)state;
    power_add_entry(&power, &usual, NULL);
    unsigned base = power_runs(&power, &entry, NULL);
    entry.run_us = 200;
    assert_int_equal(power_runs(&power, &entry, NULL), base / 2);
    entry.n_edges = 100;
    assert_int_equal(power_runs(&power, &entry, NULL), base);
    entry.depth = 5;
    assert_int_equal(power_runs(&power, &entry, NULL), base * 2);
    entry.handicap = 1;
    assert_int_equal(power_runs(&power, &entry, NULL), base * 4);
    assert_int_equal(power_runs(&power, &entry, NULL), base * 2);
    power_free(&power);
}

static void fast_and_rare_prefer_what_is_seldom_run(void **state)
{
    struct hits common = {0}, seldom = {0};

    (void)state;
    hits_reserve(&common, 2);
    hits_reserve(&seldom, 2);
    hits_add(&common, 0, 1);
    hits_add(&seldom, 0, 1);
    hits_add(&seldom, 1, 1);
    for (int schedule = POWER_EXPLORE; schedule <= POWER_RARE; schedule++) {
        struct entry entry = {.run_us = 100, .n_edges = 2, .depth = 1};
        struct power power = {.schedule = schedule};
        power_add_entry(&power, &entry, &common);
        power_add_entry(&power, &entry, &seldom);
        for (int i = 0; i < 1000; i++)
            power_count_run(&power, i % 100 ? &common : &seldom);
        unsigned for_common = power_runs(&power, &entry, &common);
        entry.rounds = 2;
        unsigned later = power_runs(&power, &entry, &common);
        entry.rounds = 0;
        unsigned for_seldom = power_runs(&power, &entry, &seldom);
        assert_int_equal(for_seldom > 2 * for_common, schedule != POWER_EXPLORE);
        assert_int_equal(later, for_common * (schedule == POWER_FAST ? 4 : 1));
        power_free(&power);
    }
    hits_free(&common);
    hits_free(&seldom);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_operator_changes_the_input_or_declines),
        cmocka_unit_test(sizes_stay_within_their_limits),
        cmocka_unit_test(havoc_reaches_what_formats_need),
        cmocka_unit_test(a_splice_has_something_of_both),
        cmocka_unit_test(reads_each_form_of_token),
        cmocka_unit_test(reads_dictionaries_as_people_save_them),
        cmocka_unit_test(names_a_bad_line_by_number),
        cmocka_unit_test(refuses_a_dictionary_without_tokens),
        cmocka_unit_test(energy_goes_to_fast_wide_deep_and_late_entries),
        cmocka_unit_test(fast_and_rare_prefer_what_is_seldom_run),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Patches and colouring without a process, and the matchers on operands that make no sense. */
#include <string.h>

#include "base/rng.h"
#include "fuzz/stages/solver/colour.h"
#include "fuzz/stages/solver/goals.h"
#include "tests/support/test.h"

#define ROOM 16

/* `text` has a | between the input proper and its padding, and so has the result. */
static const char *applied(const char *text, enum patch_kind kind, uint32_t at, uint32_t removed,
                           const char *data)
{
    struct patch patch = {kind, at, removed, .size = (uint8_t)strlen(data)};
    size_t used = strcspn(text, "|");
    struct bytes input = {mem_alloc(ROOM, 1), strlen(text) - 1};

    memcpy(patch.data, data, patch.size);
    memcpy(input.data, text, used);
    memcpy(input.data + used, text + used + 1, input.size - used);
    const char *result = patch_apply(&patch, &input, &used, ROOM)
                             ? format("%.*s|%.*s", (int)used, input.data, (int)(input.size - used),
                                      input.data + used)
                             : "refused";
    free(input.data);
    return result;
}

static void patches_apply_within_their_room(void **state)
{
    (void)state;
    assert_string_equal(applied("abcdef|..", PATCH_REPLACE, 1, 2, "XY"), "aXYdef|..");
    assert_string_equal(applied("abcdef|..", PATCH_REPLACE, 1, 3, "X"), "aXef|..");
    assert_string_equal(applied("abc|.....", PATCH_REPLACE, 5, 2, "XY"), "abc..XY|.");
    assert_string_equal(applied("abc|", PATCH_REPLACE, 2, 4, "WXYZ"), "abWXYZ|");
    assert_string_equal(applied("abc|.............", PATCH_REPLACE, 0, 1, "XYZ"),
                        "XYZbc|...........");
    assert_string_equal(applied("abcdef|..", PATCH_FINISH, 2, 1, "X"), "abX|");
    assert_string_equal(applied("abc|..", PATCH_RESIZE, 6, 0, ""), "abcAAA|");
    assert_string_equal(applied("abc|..", PATCH_RESIZE, 2, 0, ""), "ab|");
    assert_string_equal(applied("abc|", PATCH_RESIZE, ROOM + 1, 0, ""), "refused");
    assert_string_equal(applied("abcdefghijklmno|", PATCH_REPLACE, 0, 1, "XYZ"), "refused");
    assert_string_equal(applied("abc|", PATCH_REPLACE, 4, 0, "X"), "refused");
}

static int needs_its_key(void *context, struct bytes input)
{
    ++*(unsigned *)context;
    return memcmp(input.data + 4, "KEY", 3) == 0;
}

static void colours_all_that_the_path_allows(void **state)
{
    uint8_t plain[] = "abc KEY=1234, xyz\n\0\0\0", twin[sizeof(plain)];
    unsigned runs = 0;
    struct colouring colouring = {{plain, sizeof(plain)}, 18,   true, 100, &(struct rng){1},
                                  needs_its_key,          &runs};
    char changed[sizeof(plain) + 1] = "";

    (void)state;
    colour_input(&colouring, twin);
    for (size_t i = 0; i < sizeof(plain); i++)
        changed[i] = plain[i] == twin[i] ? '.' : 'x';
    assert_string_equal(changed, "xxx.....xxxx..xxx.xxxx");
    assert_int_equal(strspn((const char *)twin + 8, "123456789"), 4);

    colouring.max_runs = 3;
    runs = 0;
    colour_input(&colouring, twin);
    assert_int_equal(runs, 3);
    assert_memory_equal(twin + 4, "KEY", 3);
}

static uint8_t odd_byte(struct rng *rng)
{
    static const char usual[] = "\0\0\0\xff\x80-0199afZ \n";

    return (uint8_t)(rng_percent(rng, 80) ? (uint64_t)usual[rng_below(rng, sizeof(usual))]
                                          : rng_next(rng));
}

/* Mostly a piece of the input, which may hang over its end. */
static void make_up_reading(struct rng *rng, uint8_t *const twins[2], size_t size,
                            const struct compare_site *site, struct probe_reading readings[2])
{
    for (int side = 0; side < 2; side++) {
        size_t from = rng_below(rng, size + 2), copied = rng_below(rng, 12);
        size_t length =
            site->kind < SITE_BYTES ? site->point.width : rng_below(rng, PROBE_MAX_BYTES + 1);
        for (size_t i = 0; i < length; i++) {
            uint8_t filler = rng_percent(rng, 50) && site->kind != SITE_STRINGS ? 0 : odd_byte(rng);
            for (int twin = 0; twin < 2; twin++)
                readings[twin].data[side][i] =
                    i < copied && from + i < size ? twins[twin][from + i] : filler;
        }
        readings[0].size[side] = readings[1].size[side] = (uint8_t)length;
    }
}

static size_t derive_from_noise(struct rng *rng, struct patches *patches)
{
    size_t size = 1 + rng_below(rng, 200);
    uint8_t *twins[2] = {mem_alloc(size, 1), mem_alloc(size, 1)};
    struct compare_site site = {.point.width = (uint8_t)(1 << rng_below(rng, 4)),
                                .kind = (enum site_kind)rng_below(rng, SITE_CALL + 1),
                                .ordered = rng_percent(rng, 50),
                                .open = true};
    struct probe_reading readings[2] = {0};
    struct dictionary words = {0};

    for (size_t at = 0; at < size; at++) {
        twins[0][at] = odd_byte(rng);
        twins[1][at] = rng_percent(rng, 50) ? twins[0][at] : odd_byte(rng);
    }
    make_up_reading(rng, twins, size, &site, readings);
    goals_derive(&(struct evidence){.twins = {twins[0], twins[1]},
                                    .size = size,
                                    .used = 1 + rng_below(rng, size),
                                    .sites = &(site_list){&site, 1, 1},
                                    .logs = {&(struct probe_log){.readings = {&readings[0], 1, 1}},
                                             &(struct probe_log){.readings = {&readings[1], 1, 1}}},
                                    .thorough = rng_percent(rng, 50),
                                    .words = &words},
                 patches);
    dictionary_free(&words);
    free(twins[0]);
    free(twins[1]);
    return size;
}

/* A target decides what its operands are. The sanitizers make this test a sharp one. */
static void any_operands_give_patches_inside_the_input(void **state)
{
    struct patches patches = {0};
    struct rng rng = {1};
    size_t total = 0;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        size_t size = derive_from_noise(&rng, &patches);
        for (size_t i = 0; i < patches.list.count; i++, total++) {
            const struct patch *patch = &patches.list.items[i];
            assert_in_range(patch->at, 0, patch->kind == PATCH_RESIZE ? MAX_INPUT_SIZE : size);
            assert_in_range(patch->size, 0, sizeof(patch->data));
            assert_true(i == 0 || patch[-1].rank <= patch->rank);
        }
    }
    assert_true(total > 10000);
    patches_free(&patches);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patches_apply_within_their_room),
        cmocka_unit_test(colours_all_that_the_path_allows),
        cmocka_unit_test(any_operands_give_patches_inside_the_input),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

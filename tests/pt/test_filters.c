/* Spending few address ranges on many modules, and keeping track of what is mapped where. */
#include "base/rng.h"
#include "tests/support/test.h"
#include "trace/pt/filters.h"

static void add(struct process_space *space, const char *path, uint64_t start, uint64_t end,
                bool traced)
{
    space_add(space, (struct code_mapping){path, start, end, .traced = traced});
}

static void libc_stays_outside_when_ranges_are_joined(void **state)
{
    struct process_space space = {0};
    struct layout layout = {0};

    (void)state;
    add(&space, "ld", 0x7f900000, 0x7f920000, false);
    add(&space, "program", 0x400000, 0x410000, true);
    add(&space, "liba", 0x7f000000, 0x7f001000, true);
    add(&space, "libc", 0x7f100000, 0x7f280000, false);
    add(&space, "libb", 0x7f300000, 0x7f301000, true);
    add(&space, "libd", 0x7f800000, 0x7f801000, true);

    filters_plan(&layout, &space, 2);
    assert_int_equal(layout.n_filters, 2);
    assert_int_equal(layout.filters[0].start, 0x400000);
    assert_int_equal(layout.filters[0].end, 0x7f001000);
    assert_int_equal(layout.filters[1].start, 0x7f300000);
    assert_int_equal(layout.filters[1].end, 0x7f801000);

    filters_plan(&layout, &space, 3);
    assert_int_equal(layout.filters[0].end, 0x410000);
    filters_plan(&layout, &space, 0);
    assert_int_equal(layout.n_filters, 0);
    assert_true(filters_cover(&layout, &space.mappings.items[0]));
    array_free(&space.mappings);
}

static uint64_t untraced_bytes_inside(const struct layout *layout,
                                      const struct process_space *space)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < space->mappings.count; i++) {
        const struct code_mapping *mapping = &space->mappings.items[i];
        bool covered = filters_cover(layout, mapping);
        assert_true(covered || !mapping->traced);
        bytes += covered && !mapping->traced ? mapping->end - mapping->start : 0;
    }
    return bytes;
}

/* Tries every set of mappings that could lie inside `n_ranges` ranges. */
static uint64_t least_untraced_bytes(const struct process_space *space, unsigned n_ranges)
{
    uint64_t least = UINT64_MAX;

    for (unsigned inside = 0; inside < 1U << space->mappings.count; inside++) {
        bool possible = (unsigned)__builtin_popcount(inside & ~(inside << 1)) <= n_ranges;
        uint64_t bytes = 0;
        for (size_t i = 0; i < space->mappings.count; i++) {
            const struct code_mapping *mapping = &space->mappings.items[i];
            possible &= !mapping->traced || inside >> i & 1;
            bytes += !mapping->traced && inside >> i & 1 ? mapping->end - mapping->start : 0;
        }
        least = possible ? MIN(least, bytes) : least;
    }
    return least;
}

static void no_choice_of_ranges_holds_less_untraced_code(void **state)
{
    struct rng rng = {1};

    (void)state;
    for (int round = 0; round < 500; round++) {
        struct process_space space = {0};
        struct layout layout = {0};
        unsigned n_ranges = 1 + (unsigned)rng_below(&rng, MAX_HARDWARE_FILTERS);
        for (uint64_t i = 0, start = 0x10000; i < 10; i++) {
            uint64_t size = 0x1000 * (1 + rng_below(&rng, 50));
            add(&space, "module", start, start + size, i == 4 || rng_percent(&rng, 50));
            start += size + 0x1000 * rng_below(&rng, 50);
        }
        filters_plan(&layout, &space, n_ranges);
        assert_in_range(layout.n_filters, 1, n_ranges);
        assert_int_equal(untraced_bytes_inside(&layout, &space),
                         least_untraced_bytes(&space, n_ranges));
        array_free(&space.mappings);
    }
}

static void other_code_replaces_and_the_same_code_joins(void **state)
{
    static const char first[] = "first", second[] = "second";
    struct code_mapping more = {first, 0x2000, 0x5000, .file_offset = 0x1000};
    struct code_mapping other = {second, 0x4000, 0x6000, .file_offset = 0};
    struct process_space space = {0};

    (void)state;
    add(&space, first, 0x1000, 0x3000, false);
    assert_false(space_conflicts(&space, &more));
    space_add(&space, more);
    assert_int_equal(space.mappings.count, 1);
    assert_int_equal(space.mappings.items[0].start, 0x1000);
    assert_int_equal(space.mappings.items[0].end, 0x5000);

    assert_true(space_conflicts(&space, &other));
    space_add(&space, other);
    assert_int_equal(space.mappings.count, 1);
    assert_ptr_equal(space.mappings.items[0].path, second);
    array_free(&space.mappings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(libc_stays_outside_when_ranges_are_joined),
        cmocka_unit_test(no_choice_of_ranges_holds_less_untraced_code),
        cmocka_unit_test(other_code_replaces_and_the_same_code_joins),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

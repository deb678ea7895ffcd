/* The order in which workers take the CPUs of a machine that this one is not. */
#include "base/affinity.h"
#include "tests/support/test.h"

/* `siblings` has one list for each CPU. */
static const char *order_on(const char *name, const char *const *siblings, const char *efficient,
                            int n_allowed)
{
    const char *order = "";
    cpu_set_t allowed, taken;

    CPU_ZERO(&allowed);
    CPU_ZERO(&taken);
    for (int cpu = 0; cpu < n_allowed; cpu++)
        CPU_SET(cpu, &allowed);
    for (int cpu = 0; siblings[cpu]; cpu++)
        scratch_text(format("%s/system/cpu/cpu%d/topology/thread_siblings_list", name, cpu),
                     format("%s\n", siblings[cpu]));
    if (efficient)
        scratch_text(format("%s/cpu_atom/cpus", name), efficient);
    for (int cpu; (cpu = affinity_choose(scratch_path(name), &allowed, &taken)) >= 0;) {
        CPU_SET(cpu, &taken);
        order = format("%s%d", order, cpu);
    }
    return order;
}

static void free_cores_come_before_second_threads(void **state)
{
    (void)state;
    assert_string_equal(
        order_on("pairs", (const char *[]){"0-1", "0-1", "2-3", "2-3", NULL}, NULL, 4), "0213");
    assert_string_equal(
        order_on("halves", (const char *[]){"0,2", "1,3", "0,2", "1,3", NULL}, NULL, 3), "012");
}

static void efficiency_cores_come_between_them(void **state)
{
    (void)state;
    assert_string_equal(
        order_on("alder", (const char *[]){"0-1", "0-1", "2-3", "2-3", "4", "5", NULL}, "4-5\n", 6),
        "024513");
    assert_string_equal(order_on("arrow", (const char *[]){"0", "1", "2", "3", NULL}, "1-2\n", 4),
                        "0312");
}

static void without_sysfs_the_lowest_comes_first(void **state)
{
    (void)state;
    assert_string_equal(order_on("bare", (const char *[]){NULL}, NULL, 3), "012");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(free_cores_come_before_second_threads),
        cmocka_unit_test(efficiency_cores_come_between_them),
        cmocka_unit_test(without_sysfs_the_lowest_comes_first),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

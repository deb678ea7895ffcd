/* Stock programs, some in C++, Rust and Go, behave under the soft tracer as they do natively. */
#include <string.h>

#include "tests/support/stock.h"
#include "tests/support/test.h"

/* Both runs see the input at one path, since some programs print it. */
static void behaves_as_natively(void **state)
{
    const struct stock_command *command = *state;
    const char *fixed = scratch_path("fixed"), *place = format("cd %s &&", command->folder);
    const char *words = stock_quoted(command, "@@");
    const char *trace = format(
        "%s \"$OLDPWD\"/" PTORTOISE " trace --tracer soft -t 30000 -o ../edges -i %s %s%s", place,
        command->input, strstr(words, "@@") ? "-f " : "", strstr(words, "@@") ? fixed : "");
    struct shell_result native = shell("%s cp %s %s && %s <%s >../native", place, command->input,
                                       fixed, stock_quoted(command, fixed), command->input);
    const char *ending = format("the target exited with %d\n", native.code);
    struct shell_result once = shell("%s -- %s >../translated", trace, words);
    struct shell_result often = shell("%s --repeat 4 -- %s", trace, words);

    assert_in_range(native.code, 0, 3);
    if (!strstr(once.err, ending) || !strstr(often.err, ending) ||
        strstr(format("\n%s%s", once.err, often.err), "\nwarning"))
        test_fail("%s exits with %d, but:\n%s%s", words, native.code, once.err, often.err);
    if (shell("%s cmp ../native ../translated", place).code != 0)
        test_fail("%s writes other output when it is translated", words);
    assert_int_equal(shell("%s test $(wc -l <../edges) -gt 100", place).code, 0);
}

int main(void)
{
    struct CMUnitTest tests[MAX_STOCK_COMMANDS];
    size_t count = 0;
    const struct stock_command *commands = stock_commands(&count);

    assert_true(count >= 30);
    for (size_t i = 0; i < count; i++)
        tests[i] = (struct CMUnitTest){format("%s on %s", commands[i].argv[0], commands[i].input),
                                       behaves_as_natively, .initial_state = (void *)&commands[i]};
    return _cmocka_run_group_tests("tests", tests, count, NULL, NULL);
}

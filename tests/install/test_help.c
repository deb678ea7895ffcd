/* The help, what is made from it, and the answers to mistyped command lines. */
#include <ctype.h>
#include <string.h>

#include "base/array.h"
#include "base/version.h"
#include "tests/support/test.h"

#define DESCRIPTION(kind) format("%s/package/ptortoise." kind, build_folder())

typedef ARRAY(const char *) words;

static const char *build_folder(void)
{
    return format("%.*s", (int)(strlen(PTORTOISE) - strlen("/ptortoise")), PTORTOISE);
}

static words lines_of(const char *text)
{
    words all = {0};

    for (size_t length; *text; text += length + (text[length] != '\0')) {
        length = strcspn(text, "\n");
        array_push(&all, format("%.*s", (int)length, text));
    }
    return all;
}

/* Calls `check` for each command, going by the source files and not by the program's own list. */
static void for_each_command(void (*check)(const char *name, const char *help))
{
    words names = lines_of(shell("sed -n 's/^    \\.name = \"\\(.*\\)\",$/\\1/p' src/cli/*.c").out);

    assert_true(names.count >= 6);
    for (size_t i = 0; i < names.count; i++) {
        struct shell_result help = shell(PTORTOISE " %s --help", names.items[i]);
        assert_int_equal(help.code, 0);
        check(names.items[i], help.out);
    }
    array_free(&names);
}

/* The options at the start of the help's lines, and after a comma there. */
static words options_in(const char *help)
{
    return lines_of(
        shell("sed -n 's/^  -/, -/p' %s | sed 's/  .*//' | grep -o ', --*[[:alnum:]-]*' | "
              "cut -c 3-",
              scratch_text("help", help))
            .out);
}

static void check_help(const char *name, const char *help)
{
    const char *example = strstr(help, "\nexample");

    assert_contains(help, format("usage: ptortoise %s ", name));
    assert_contains(example ? example : "", format("ptortoise %s ", name));
    assert_contains(shell(PTORTOISE " --help").out, format("\n  %s ", name));
    assert_string_equal(shell(PTORTOISE " help %s", name).out, help);
}

static void test_every_command_has_help_with_an_example(void **state)
{
    (void)state;
    for_each_command(check_help);
    assert_string_equal(shell(PTORTOISE " --version").out, "ptortoise " PTORTOISE_VERSION "\n");
}

static bool is_accepted(const char *name, const char *option)
{
    /* The last word is refused in any case, so that nothing runs. */
    const char *said = shell(PTORTOISE " %s %s --no-such --no-such", name, option).err;

    return !strstr(said, format("has no option %s", option)) && !strstr(said, "no meaning here");
}

static void check_options(const char *name, const char *help)
{
    words listed = options_in(help);

    for (size_t i = 0; i < listed.count; i++)
        if (!is_accepted(name, listed.items[i]))
            test_fail("%s refuses %s, which its help lists", name, listed.items[i]);
    array_free(&listed);
    /* -d and -D are accepted only for AFL++'s scripts. */
    for (int letter = 'A'; letter <= 'z'; letter++)
        if (isalpha(letter) && !strchr("hdD", letter) && !strstr(help, format(" -%c ", letter)) &&
            is_accepted(name, format("-%c", letter)))
            test_fail("the help of %s lacks -%c", name, letter);

    words known = lines_of(
        shell("sed -n 's/.*{\"\\([a-z-]*\\)\", [a-z]*_argument.*/--\\1/p' src/cli/%s.c", name).out);
    for (size_t i = 0; i < known.count; i++)
        assert_contains(help, format(" %s", known.items[i]));
    array_free(&known);
}

static void test_the_help_lists_the_options_that_are_taken(void **state)
{
    (void)state;
    for_each_command(check_options);
}

/* `line` ends with the word to complete. The answers have blanks around them. */
static const char *bash_completes(const char *line)
{
    return shell("bash -c '. %s; COMP_WORDS=(%s); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); "
                 "_ptortoise ptortoise \"${COMP_WORDS[-1]}\" \"${COMP_WORDS[-2]}\"; "
                 "echo \" ${COMPREPLY[*]} \"'",
                 DESCRIPTION("bash"), line)
        .out;
}

static const char *zsh_completes(const char *line)
{
    scratch_text("zsh/_ptortoise", read_text(DESCRIPTION("zsh")));
    return shell("TERM=dumb timeout 60 zsh -f tests/install/complete.zsh %s '%s'",
                 scratch_path("zsh"), line)
        .out;
}

static void check_descriptions(const char *name, const char *help)
{
    const char *bash = bash_completes(format("ptortoise %s -", name));
    const char *zsh = zsh_completes(format("ptortoise %s -", name));
    const char *manual = shell("groff -man -Tascii -P-cbou -rLL=300n %s | "
                               "awk '/^   [a-z]/ { on = $1 == \"%s\" } on'",
                               DESCRIPTION("man"), name)
                             .out;
    words listed = options_in(help);

    assert_contains(bash_completes(format("ptortoise %.2s", name)), format(" %s ", name));
    assert_contains(manual, "Example:");
    assert_true(listed.count > 0);
    for (size_t i = 0; i < listed.count; i++) {
        assert_contains(bash, format(" %s ", listed.items[i]));
        assert_contains(zsh, format("%s ", listed.items[i]));
        assert_contains(manual, format(" %s", listed.items[i]));
    }
    array_free(&listed);
}

static void test_the_manual_page_and_completion_have_every_option(void **state)
{
    (void)state;
    for_each_command(check_descriptions);
    assert_string_equal(shell("groff -man -Tascii -z -ww %s", DESCRIPTION("man")).err, "");
}

static void test_values_and_programs_are_completed(void **state)
{
    (void)state;
    assert_string_equal(bash_completes("ptortoise fuzz --exec s"), " snapshot spawn \n");
    assert_contains(bash_completes("ptortoise fuzz -i in -- readel"), " readelf ");
    assert_string_equal(bash_completes("ptortoise fuzz -- readelf --met"), "  \n");
    assert_contains(zsh_completes("ptortoise repo"), "<ptortoise report ");
    assert_contains(zsh_completes("ptortoise fuzz --exec sn"), "--exec snapshot ");
    assert_contains(zsh_completes("ptortoise fuzz -i Makef"), "-i Makefile ");
    assert_contains(zsh_completes("ptortoise fuzz -i in -- readel"), "-- readelf ");
}

static void test_a_mistake_gets_the_nearest_right_word(void **state)
{
    static const char *const cases[][2] = {
        {"fuz", "did you mean fuzz?"},
        {"analyse", "did you mean analyze?"},
        {"reprot", "did you mean report?"},
        {"showmap", "did you mean trace?"},
        {"--verison", "did you mean --version?"},
        {"-i seeds -o out -- true", "`ptortoise fuzz -i`"},
        {"help nothing", "'nothing' is not a command\n"},
        {"fuzz --metirc=bb", "has no option --metirc; did you mean --metric?"},
        {"fuzz --keep_records", "did you mean --keep-records?"},
        {"fuzz --timeout 5", "did you mean -t?"},
        {"fuzz --j 2", "did you mean -j?"},
        {"fuzz -J 2", "did you mean -j?"},
        {"fuzz -exec fork", "did you mean --exec?"},
        {"fuzz --xyzzy", "has no option --xyzzy\n"},
        {"fuzz --keep-records=1", "takes no value"},
        {"analyze /bin/true -json", "did you mean --json?"},
        {"analyze --timeout", "has no option --timeout\n"},
        {"analyze -Q", "analyze has no option -Q"},
        {"fuzz -Q -i in", "-Q is an option of AFL++ that has no meaning here"},
        {"fuzz -c 0", "CmpLog"},
        {"trace -O", "-O is an option of AFL++"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct shell_result result = shell(PTORTOISE " %s", cases[i][0]);
        assert_int_equal(result.code, 1);
        assert_contains(result.err, cases[i][1]);
    }
    /* What follows the program's name is its own. */
    assert_int_equal(shell(PTORTOISE " trace --tracer soft true -exec --metirc").code, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_command_has_help_with_an_example),
        cmocka_unit_test(test_the_help_lists_the_options_that_are_taken),
        cmocka_unit_test(test_the_manual_page_and_completion_have_every_option),
        cmocka_unit_test(test_values_and_programs_are_completed),
        cmocka_unit_test(test_a_mistake_gets_the_nearest_right_word),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

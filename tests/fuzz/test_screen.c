/* The status screen, as a terminal shows it. The terminal is a tmux server of the test's own. */
#include <string.h>

#include "tests/support/campaigns.h"

static const char *tmux;

static void run_in_terminal(const char *commands)
{
    tmux = format("env -u TMUX -u NO_COLOR -u AFL_NO_UI LC_ALL=C.UTF-8 tmux -f /dev/null -S %s",
                  fresh_path("socket"));
    assert_int_equal(
        shell("%s new-session -d -x 80 -y 24 sh %s", tmux, scratch_text("script", commands)).code,
        0);
}

static void start_in_terminal(const char *environment)
{
    run_in_terminal(format("trap : INT\n%s " FUZZ " -i %s -o %s -F %s -V 100 -- " TARGET "\n"
                           "echo \"exit code $?\"\nread -r line\n",
                           environment, FOLDER_OF("seed"), fresh_path("out"),
                           FOLDER_OF("segfault")));
}

static int close_terminal(void **state)
{
    (void)state;
    shell("%s kill-server", tmux);
    return 0;
}

/* The screen, with its colours as escape sequences, once it matches a pattern. */
static const char *screen_with(const char *pattern)
{
    const char *path = scratch_path("screen");

    wait_until(format("%s capture-pane -p -e >%s && sed 's/\033[[][0-9;]*m//g' %s | grep -q '%s'",
                      tmux, path, path, pattern));
    return read_text(path);
}

static void shows_accounting_and_follows_the_window(void **state)
{
    (void)state;
    start_in_terminal("");
    screen_with("crashes  *1 saved");
    const char *screen = screen_with("^ Ctrl-C stops");
    assert_true(strstr(screen, "ptortoise 0.") < strchr(screen, '\n'));
    assert_contains(screen, "\033[");
    assert_contains(screen, "─");
    screen_with("^ func (calls)  *[0-9].* culling  *[a-z]* ([0-9]* fav.)$");
    screen_with("^ bb (memory) .*% .*acc. [0-9]*%, cover [0-9]*%$");
    screen_with("damaged traces 0 ");

    shell("%s resize-window -x 40 -y 13", tmux);
    screen = screen_with("^ culling ");
    assert_true(strstr(screen, "ptortoise 0.") < strchr(screen, '\n'));
    screen_with("^ crashes  *1 saved");
    shell("%s resize-window -x 120 -y 40", tmux);
    screen_with("^ campaign ─.* findings ─");

    shell("%s send-keys C-c", tmux);
    screen = screen_with("exit code 0");
    assert_null(strstr(screen, "record holders"));
    assert_contains(screen, "last crash saved: ");
}

static void says_which_fields_were_learnt(void **state)
{
    const char *program = FIXTURES "/formats/sealed-gcc nested", *seeds = fresh_path("seeds");

    (void)state;
    shell("mkdir %s && %s --seed >%s/seed", seeds, program, seeds);
    run_in_terminal(format(FUZZ " --solve-share 15 -i %s -o %s -V 100 -- %s\n", seeds,
                           fresh_path("out"), program));
    screen_with("^ fields learnt .*checksums 2: .*CRC-32");
    screen_with("^ Ctrl-C stops");
}

static void obeys_no_color_and_the_locale(void **state)
{
    (void)state;
    start_in_terminal("NO_COLOR=1 LC_ALL=C");
    for (const char *at = screen_with("record holders"); *at; at++)
        assert_true(*at == '\n' || (*at >= ' ' && *at <= '~'));
}

static void afl_no_ui_gives_plain_lines(void **state)
{
    (void)state;
    start_in_terminal("AFL_NO_UI=1");
    const char *screen = screen_with("^crash saved: ");
    assert_contains(screen, " runs, ");
    assert_null(strstr(screen, "record holders"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(shows_accounting_and_follows_the_window, close_terminal),
        cmocka_unit_test_teardown(says_which_fields_were_learnt, close_terminal),
        cmocka_unit_test_teardown(obeys_no_color_and_the_locale, close_terminal),
        cmocka_unit_test_teardown(afl_no_ui_gives_plain_lines, close_terminal),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "cli/status.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/run_options.h"
#include "cli/status_frame.h"

#define ENTER_SCREEN "\033[?1049h"
#define LEAVE_SCREEN "\033[0m\033[?7h\033[?1049l"
#define MAX_HELD_BACK 100
/* Plain lines come after a tenth of the time so far, within these limits. */
#define MIN_LINE_US UINT64_C(5000000)
#define MAX_LINE_US UINT64_C(60000000)

/* The process that has the screen up, or 0. Signal handlers need it, and workers inherit those. */
static volatile sig_atomic_t screen_owner;

/* Safe in a signal handler. */
static void send_to_terminal(const char *text)
{
    int saved = errno;

    if (screen_owner == getpid())
        file_write_all(STDOUT_FILENO, text, strlen(text));
    errno = saved;
}

void status_abandon_screen(void)
{
    send_to_terminal(LEAVE_SCREEN);
}

static void on_suspend(int number)
{
    (void)number;
    send_to_terminal(LEAVE_SCREEN);
    raise(SIGSTOP);
}

static bool has_terminal(void)
{
    const char *term = getenv("TERM");
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);

    /* A job in the background must not draw over the shell. */
    return isatty(STDOUT_FILENO) && term && strcmp(term, "dumb") != 0 &&
           (foreground < 0 || foreground == getpgrp());
}

static bool speaks_utf8(void)
{
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *locale = getenv(names[i]);
        if (locale && *locale)
            return strcasestr(locale, "UTF-8") || strcasestr(locale, "utf8");
    }
    return false;
}

static void draw(struct status *status)
{
    const char *no_colour = getenv("NO_COLOR");
    struct frame frame = {&status->stats, status->n_workers, .colour = !no_colour || !*no_colour,
                          .unicode = speaks_utf8(), .bugs = status->bugs.count};
    size_t shown = MIN(status->held_back.count, FRAME_MESSAGES), size;
    struct winsize window = {0};
    char *text = NULL;

    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    frame.columns = window.ws_col ? window.ws_col : 80;
    frame.rows = window.ws_row ? window.ws_row : 24;
    for (size_t i = 0; i < shown; i++)
        frame.messages[i] = status->held_back.items[status->held_back.count - shown + i];
    FILE *out = mem_stream(&text, &size);
    status_frame_draw(&frame, out);
    fclose(out);
    send_to_terminal(text);
    free(text);
}

static void on_continue(int number)
{
    (void)number;
    if (screen_owner && tcgetpgrp(STDOUT_FILENO) == getpgrp())
        send_to_terminal(ENTER_SCREEN);
}

static void enter_screen(struct status *status)
{
    fflush(stdout);
    status->on_screen = true;
    screen_owner = getpid();
    send_to_terminal(ENTER_SCREEN);
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = on_suspend, .sa_flags = SA_RESTART}, NULL);
    sigaction(SIGCONT, &(struct sigaction){.sa_handler = on_continue, .sa_flags = SA_RESTART},
              NULL);
}

static void leave_screen(struct status *status)
{
    if (has_terminal())
        send_to_terminal(LEAVE_SCREEN);
    status->on_screen = false;
    screen_owner = 0;
    for (size_t i = 0; i < status->held_back.count; i++) {
        fprintf(stderr, "%s\n", status->held_back.items[i]);
        free(status->held_back.items[i]);
    }
    array_free(&status->held_back);
}

static void print_figures(const struct stats *s, size_t n_bugs)
{
    printf("[%s] %s runs, %.0f/s; queue %" PRIu64 "; edges %" PRIu64 " (func %" PRIu64
           ", loop %" PRIu64 ", bb %" PRIu64 "); culling: %s; crashes %" PRIu64 ", hangs %" PRIu64
           ", bugs %zu; stability %.2f%%; damaged traces %" PRIu64 "%s%s\n",
           brief_duration(s->run_time).text, brief_count(s->execs_done).text, s->execs_ps_now,
           s->corpus_count, s->edges_found, s->sensitive[METRIC_FUNC], s->sensitive[METRIC_LOOP],
           s->sensitive[METRIC_BB], s->culling, s->saved_crashes, s->saved_hangs, n_bugs,
           s->stability, s->traces_damaged, s->target[0] ? "; target: " : "",
           s->target[0] ? brief_nearness(s).text : "");
}

static void on_progress(void *context, const struct stats *stats, bool fuzzing)
{
    struct status *status = context;
    uint64_t now_us = clock_now_us();
    bool wants_screen = fuzzing && !status->plain && has_terminal();

    status->stats = *stats;
    if (fuzzing && !status->fuzzing)
        status->next_line_us = now_us;
    status->fuzzing = fuzzing;
    if (wants_screen != status->on_screen)
        (wants_screen ? enter_screen : leave_screen)(status);
    if (status->on_screen) {
        draw(status);
    } else if (now_us >= status->next_line_us) {
        if (fuzzing)
            print_figures(stats, status->bugs.count);
        else
            printf("%s: %" PRIu64 " edges so far\n", stats->stage, stats->edges_found);
        fflush(stdout);
        status->next_line_us =
            now_us + MIN(MAX((now_us - status->start_us) / 10, MIN_LINE_US), MAX_LINE_US);
    }
}

static void on_message(void *context, enum severity severity, const char *text)
{
    struct status *status = context;

    if (!status->on_screen) {
        (severity == SEVERITY_NOTE ? cli_note : cli_warn)("%s", text);
        return;
    }
    char *safe = text_printable(text), **held = status->held_back.items;
    if (status->held_back.count == MAX_HELD_BACK) {
        free(held[0]);
        memmove(held, held + 1, --status->held_back.count * sizeof(*held));
    }
    array_push(&status->held_back,
               mem_printf("%s: %s", severity == SEVERITY_NOTE ? "note" : "warning", safe));
    free(safe);
}

static void on_chosen(void *context, const struct tracer_choice *choice)
{
    struct status *status = context;
    struct tracer_choice news = *choice;

    if (status->start_us)
        news.why_soft[0] = news.sandbox_gaps[0] = '\0';
    if (strcmp(news.why_fork, status->choice.why_fork) == 0)
        news.why_fork[0] = '\0';
    if (strcmp(news.why_spawn, status->choice.why_spawn) == 0)
        news.why_spawn[0] = '\0';
    news.ignores_input &= !status->choice.ignores_input;
    status->choice = *choice;
    if (status->on_screen)
        leave_screen(status); /* until the next report */
    run_options_report(&news);
    if (status->start_us)
        return;
    status->start_us = clock_now_us();
    status->next_line_us = status->start_us + MIN_LINE_US / 2;
}

/* The path is an argument, never part of the command's text. */
static void run_crash_command(struct status *status, const char *path)
{
    char *argv[] = {"sh", "-c", (char *)status->crash_command, "sh", (char *)path, NULL};
    posix_spawnattr_t attributes;
    sigset_t none;
    int result = -1;
    pid_t child;

    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    if (posix_spawn(&child, "/bin/sh", NULL, &attributes, argv, environ) == 0)
        waitpid(child, &result, 0);
    posix_spawnattr_destroy(&attributes);
    if (result != 0)
        on_message(status, SEVERITY_WARNING, "the command given to -I failed");
}

static void on_crash(void *context, const char *path)
{
    struct status *status = context;

    free(status->last_crash_path);
    status->last_crash_path = text_printable(path);
    if (!status->on_screen) {
        printf("crash saved: %s\n", status->last_crash_path);
        fflush(stdout);
    }
    if (status->crash_command)
        run_crash_command(status, path);
}

static void on_bug(void *context, const struct crash_keys *keys)
{
    struct status *status = context;

    groups_add(&status->bugs, keys);
}

struct listener status_listener(struct status *status)
{
    return (struct listener){.message = on_message,
                             .chosen = on_chosen,
                             .progress = on_progress,
                             .crash = on_crash,
                             .bug = on_bug,
                             .context = status};
}

void status_close(struct status *status, const char *why_ended)
{
    bool was_on_screen = status->on_screen;

    if (was_on_screen)
        leave_screen(status);
    if (status->fuzzing) {
        status->stats.execs_ps_now = status->stats.execs_per_sec;
        print_figures(&status->stats, status->bugs.count);
    }
    if (was_on_screen && status->last_crash_path)
        printf("last crash saved: %s\n", status->last_crash_path);
    if (why_ended)
        printf("stopped %s; the same command with -i - resumes\n", why_ended);
    fflush(stdout);
    groups_free(&status->bugs);
    free(status->last_crash_path);
}

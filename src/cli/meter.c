#include "cli/meter.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/deadline.h"

#define TERMINAL_INTERVAL_US 100000
#define LOG_INTERVAL_US 5000000

static volatile sig_atomic_t interrupted;

void meter_show(struct meter *meter, const char *format, ...)
{
    uint64_t now_us = clock_now_us();
    va_list arguments;

    if (now_us < meter->next_us)
        return;
    meter_clear(meter);
    meter->is_drawn = isatty(STDERR_FILENO);
    meter->next_us = now_us + (meter->is_drawn ? TERMINAL_INTERVAL_US : LOG_INTERVAL_US);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    if (!meter->is_drawn)
        fputc('\n', stderr);
}

void meter_clear(struct meter *meter)
{
    if (meter->is_drawn)
        fputs("\r\033[K", stderr);
    meter->is_drawn = false;
}

static void on_interrupt(int number)
{
    interrupted = 1;
    deadline_set(0); /* NOLINT(bugprone-signal-handler): it reads the clock and sets an atomic */
    signal(number, SIG_DFL);
}

const volatile sig_atomic_t *meter_catch_interrupt(void)
{
    signal(SIGINT, on_interrupt);
    signal(SIGTERM, on_interrupt);
    return &interrupted;
}

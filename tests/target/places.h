/* A folder for each test to work in, with the programs that it needs. */
#ifndef TESTS_TARGET_PLACES_H
#define TESTS_TARGET_PLACES_H

#include <unistd.h>

#include "tests/support/campaigns.h"

/* What goes before a command. */
#define AS_NOBODY "setpriv --reuid 65534 --regid 65534 --clear-groups env HOME=/none"
#define AS_PLAIN_USER (geteuid() ? "" : AS_NOBODY)

/* A set-up: makes a new folder that holds ./ptortoise, the fixtures, and seeds/ with one seed. */
int new_place(void **state);
/* The path of something there. */
const char *here(const char *name);
/* Writes a file there, with any folders above it. */
void put(const char *name, const char *text);

/* Runs a command there. `must` fails the test unless it exits with 0. */
struct shell_result run(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
struct shell_result must(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
/* The same command as for start_command. */
const char *from_here(const char *command);

/* The kinds of the bugs that `ptortoise triage ARGUMENTS` finds, between blanks. */
const char *kinds_of(const char *arguments);

#define place_test(test) cmocka_unit_test_setup_teardown(test, new_place, end_commands)

#endif

/* Looks into an output folder with the shell's tools, so sharing no code with what wrote it. */
#ifndef TESTS_SUPPORT_CAMPAIGNS_H
#define TESTS_SUPPORT_CAMPAIGNS_H

#include <sys/types.h>

#include "tests/support/test.h"

#define TARGET FIXTURES "/fuzz/target"
/* These tests count on the target's words staying unknown until they are handed over. */
#define FUZZ "AFL_NO_AFFINITY=1 " PTORTOISE " fuzz --no-solve"

/* A path that no earlier call has given. */
const char *fresh_path(const char *name);
/* A new folder with one file for each text. The list ends with NULL. */
const char *folder_of(const char *const *texts);
#define FOLDER_OF(...) folder_of((const char *const[]){__VA_ARGS__, NULL})

/* `instance` is OUT/NAME. */
const char *stat_text(const char *instance, const char *key);
long stat_number(const char *instance, const char *key);
/* The number that a shell command prints. */
long number_from(struct shell_result result);
/* How many files in `instance` match a pattern such as "queue/id:*". */
long count_files(const char *instance, const char *pattern);

/* Starts a shell command in the background, as the process whose id is returned. */
pid_t start_command(const char *command);
/* Sends the signal, unless it is 0, and returns the exit code or 128 + the signal. */
int finish_command(pid_t pid, int signal_number);
/* Fails the test unless the shell command comes to succeed. */
void wait_until(const char *command);
/* A teardown that ends what a failed test left running. */
int end_commands(void **state);

#endif

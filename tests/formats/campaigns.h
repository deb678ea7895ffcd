/* Campaigns on the shapes of fixtures/sealed. */
#ifndef TESTS_FORMATS_CAMPAIGNS_H
#define TESTS_FORMATS_CAMPAIGNS_H

#include "tests/support/test.h"

#define SEALED FIXTURES "/formats/sealed-gcc"
/* With a fixed time limit, a busy machine changes no result. */
#define FUZZ "AFL_NO_AFFINITY=1 AFL_NO_UI=1 " PTORTOISE " fuzz -s 1 -t 5000"
#define UNTIL_CRASH "AFL_BENCH_UNTIL_CRASH=1 "

/* Returns its standard output. */
const char *succeeds(struct shell_result result);
const char *new_out(void);
/* A folder with the shape's valid input, named `seed`. */
const char *seeds_of(const char *shape);
long figure(const char *out, const char *key);
/* The path of the first saved crash, which must abort the command when that is run by hand. */
const char *crash_of(const char *out, const char *command);

#endif

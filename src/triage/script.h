/* A script that reproduces a bug on another machine, from the files beside it. */
#ifndef TRIAGE_SCRIPT_H
#define TRIAGE_SCRIPT_H

#include "triage/commands.h"

#define GUARDED_COPY_NAME "guarded-program"

/* The `input_path` is the name of a file beside the script, and the guard and any guarded copy of
 * the program lie there too, under their fixed names. The caller frees the text. */
char *script_compose(const struct reproduction *reproduction);

#endif

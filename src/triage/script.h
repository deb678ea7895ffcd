/* A script that reproduces a bug on another machine, from the files beside it. */
#ifndef TRIAGE_SCRIPT_H
#define TRIAGE_SCRIPT_H

#include "triage/commands.h"

/* The `input_path` is the name of a file beside the script, and the guard lies there too, under its
 * own name. The caller frees the text. */
char *script_compose(const struct reproduction *reproduction);

#endif

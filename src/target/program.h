/* Finding the target, and refusing by name what cannot be traced. */
#ifndef TARGET_PROGRAM_H
#define TARGET_PROGRAM_H

#include "base/error.h"

/*
 * Looks `name` up as a shell would. It must be an x86-64 ELF program, or a #! script for one.
 * Gives an absolute path, which the caller frees.
 */
int program_find(const char *name, char **path, struct error *err);

/* The same for any file that can be read, such as a library. */
int program_find_file(const char *name, char **path, struct error *err);

/*
 * What Linux really executes for the program at `path`: itself, or for a script its interpreter
 * with any argument, and then the script. The caller frees the words and the list, which ends with
 * NULL.
 */
char **program_command(const char *path);

#endif

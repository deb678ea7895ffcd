/* The heap guard's library, which ptortoise carries inside itself, as a file. */
#ifndef GUARD_LIBRARY_H
#define GUARD_LIBRARY_H

#include <stdint.h>

#include "base/error.h"

extern const uint8_t guard_library_image[];
extern const uint64_t guard_library_size;

/*
 * Puts it in the user's cache, or failing that among the temporary files. It stays there, since
 * the commands that reproduce findings name it. The caller frees the path.
 */
int guard_library_install(char **path, struct error *err);

/* Puts it in a folder that exists, and fails unless it can be preloaded from there. */
int guard_library_write(const char *folder, char **path, struct error *err);

#endif

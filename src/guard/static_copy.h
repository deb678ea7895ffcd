/*
 * A static program loads no library. So the guard's runs use a copy of it, which has the library as
 * one more segment, and a jump there at the start of each function of the allocator.
 */
#ifndef GUARD_STATIC_COPY_H
#define GUARD_STATIC_COPY_H

#include <stdint.h>

#include "base/error.h"

/*
 * Writes the copy into a folder of its own below `folder`, under the program's name. `*path` is for
 * the caller to free, and NULL if the program is no static ELF file. Fails if its allocator has no
 * symbols.
 */
int static_copy_write(const char *program, const char *folder, char **path, struct error *err);

#endif

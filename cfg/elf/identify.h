/* Tells from a file's first bytes whether it is for us, and if not, what it is. */
#ifndef CFG_ELF_IDENTIFY_H
#define CFG_ELF_IDENTIFY_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Accepts an x86-64 ELF program or shared library. `start` holds up to 64 bytes. */
int identify_file(const char *path, const uint8_t *start, size_t size, struct error *err);

#endif

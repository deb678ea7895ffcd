/* Other forms of a text, which give an operand a source where the entry itself has none. */
#ifndef FUZZ_STAGES_SOLVER_RESHAPE_H
#define FUZZ_STAGES_SOLVER_RESHAPE_H

#include <stdbool.h>

#include "base/file.h"

enum reshaping {
    RESHAPE_NOTHING,
    RESHAPE_LONG_WORDS, /* for a word that is copied out, and then compared in pieces */
    RESHAPE_NUMBERS,    /* for a program that wants numbers, and takes a word as 0 */
};

/* There are few forms of each kind. Earlier ones change more, so the program may refuse them. */
#define RESHAPE_FORMS 3

/* `out` has room for `max_size` bytes. Fails if the form does not fit, or is the input itself. */
bool reshape(enum reshaping kind, unsigned form, struct bytes input, struct bytes *out,
             size_t max_size);

#endif

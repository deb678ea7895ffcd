/* Random changes to a dialogue that keep to the bounds of its messages. */
#ifndef FUZZ_MUTATE_MESSAGES_H
#define FUZZ_MUTATE_MESSAGES_H

#include "fuzz/mutate/mutate.h"

/*
 * Fills the mutation with a changed copy of `input`: messages are dropped, repeated, swapped,
 * split, taken from the donor, or changed by havoc. `spare` has room for `max_size` bytes. Returns
 * the number of changes.
 */
unsigned mutate_messages(struct mutation *mutation, struct bytes input, uint8_t *spare);

#endif

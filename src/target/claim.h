/*
 * The use of the user's real file at -f, where no sandbox gives the target a private one. Only one
 * ptortoise may have it at a time, and a file that was there is put back afterwards.
 */
#ifndef TARGET_CLAIM_H
#define TARGET_CLAIM_H

#include "base/error.h"

struct claim;

/* One process may claim a path many times, since its runs take turns. */
int claim_take(const char *path, struct claim **out, struct error *err);
/* Accepts NULL. */
void claim_release(struct claim *claim);

#endif

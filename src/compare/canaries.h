/* A build of a program that names each planted bug which an input triggers, as Magma's can. */
#ifndef COMPARE_CANARIES_H
#define COMPARE_CANARIES_H

#include "base/strings.h"
#include "trace/tracer.h"

struct canaries;

/* Runs `path` as `options` would their own program. Their strings must outlive the result.
 * canaries_close is due even if this fails. */
int canaries_open(const char *path, const struct tracer_options *options, struct canaries **out,
                  struct error *err);
void canaries_close(struct canaries *canaries);

/* Appends NAME for each line "triggered: NAME" that the run prints, in their order. */
int canaries_run(struct canaries *canaries, struct bytes input, unsigned timeout_ms, strings *names,
                 struct error *err);

#endif

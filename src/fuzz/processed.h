/* The way to the evaluator for an input in the queue's format, which a custom mutator may define.
 */
#ifndef FUZZ_PROCESSED_H
#define FUZZ_PROCESSED_H

#include "fuzz/evaluator.h"

/* As evaluate, on what the post-process hooks make of the input. One that they refuse is unsound.
 */
int evaluate_processed(struct evaluator *evaluator, struct bytes input, const struct origin *origin,
                       struct evaluation *out, struct error *err);

#endif

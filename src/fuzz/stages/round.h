/* Gives one queue entry its turn, through all the stages. */
#ifndef FUZZ_STAGES_ROUND_H
#define FUZZ_STAGES_ROUND_H

#include "fuzz/stages/stage.h"

/* The owner has filled in the round's pointers, up to the dictionary, and zeroed the rest. */
int round_run(struct round *round, entry_id index, struct error *err);
void round_free(struct round *round);

#endif

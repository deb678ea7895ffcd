/* Does nothing unless the target is a server. */
#ifndef FUZZ_STAGES_MESSAGES_H
#define FUZZ_STAGES_MESSAGES_H

#include "fuzz/stages/stage.h"

extern const struct stage messages_stage;

#endif

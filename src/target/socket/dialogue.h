/* An input as the messages of a client: what lies between its markers. */
#ifndef TARGET_SOCKET_DIALOGUE_H
#define TARGET_SOCKET_DIALOGUE_H

#include "base/file.h"

/* A line end straight after it belongs to it, so that it can have a line of its own. */
#define DIALOGUE_MARKER "<<next>>"
/* Further ones are not sent. Each takes a round trip, so an input must not hold thousands. */
#define MAX_MESSAGES 256

/* Takes the next message that is not empty off `rest`. Says whether there was one. */
bool dialogue_next(struct bytes *rest, struct bytes *message);

#endif

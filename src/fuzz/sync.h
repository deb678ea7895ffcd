/* Takes in what others have found: the instances beside ours in OUT, and the -F folders. */
#ifndef FUZZ_SYNC_H
#define FUZZ_SYNC_H

#include "fuzz/evaluator.h"

struct peer {
    char *name;
    uint32_t next_id;
    uint64_t read_at_mtime_ns; /* of its queue, if nothing can have arrived unseen; else 0 */
};

/* The owner sets `evaluator` and zeroes the rest. It is then due at once. */
struct sync {
    struct evaluator *evaluator;
    uint64_t next_us;
    uint64_t running_us; /* of this pass, spent on inputs and not on looking for them */
    ARRAY(struct peer) peers;
    struct map foreign_seen; /* by path, size and time */
};

int sync_run(struct sync *sync, struct error *err);
void sync_free(struct sync *sync);

#endif

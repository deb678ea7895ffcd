/* The queue's entries: their files, and a bounded cache of their contents. */
#ifndef FUZZ_QUEUE_H
#define FUZZ_QUEUE_H

#include "fuzz/journal.h"

#define QUEUE_CACHE_SIZE (64 << 20)

struct entry {
    uint32_t id; /* in its name; it exceeds the entry_id if someone has deleted files */
    char *name;  /* relative to the folder */
    size_t size;
    uint32_t depth, run_us, rounds;
    uint32_t wall_us; /* by the clock even in a repeatable campaign, and not stored */
    uint32_t n_edges;
    uint32_t handicap; /* queue cycles that had passed when it was found, less those made up for */
    bool variable, retired;
    bool verified; /* by libipt, since this start */
    uint8_t *cached;
};

/* The owner sets `folder` and `cache_limit`, and zeroes the rest. */
struct queue {
    struct folder *folder;
    size_t cache_limit, cache_size;
    size_t next_to_evict;
    ARRAY(struct entry) entries; /* by entry_id; they move as the queue grows */
    uint32_t next_id;
    struct map contents; /* hashes of all that entries have held */
};

void queue_free(struct queue *queue);

/* Writes a new entry's file, under the next id. */
int queue_save(struct queue *queue, struct dossier dossier, struct bytes input, struct error *err);
/* Takes in a file that is already there, without reading it. */
void queue_adopt(struct queue *queue, const struct dossier *dossier, const char *file_name);

/* The contents stay valid until the next call of any function here. */
int queue_read(struct queue *queue, entry_id index, struct bytes *out, struct error *err);
int queue_rewrite(struct queue *queue, entry_id index, struct bytes input, struct error *err);
bool queue_has_held(const struct queue *queue, struct bytes input);

#endif

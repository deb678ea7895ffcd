/* The queue's entries: their files, and a bounded cache of their contents. */
#ifndef FUZZ_QUEUE_H
#define FUZZ_QUEUE_H

#include "fuzz/mutate/custom.h"
#include "fuzz/schedule/entry.h"
#include "fuzz/schedule/schedule.h"
#include "store/journal.h"

#define QUEUE_CACHE_SIZE (64 << 20)

/* The owner sets the first three, and zeroes the rest. */
struct queue {
    struct folder *folder;
    struct mutators *mutators;
    size_t cache_limit, cache_size;
    size_t next_to_evict;
    ARRAY(struct entry) entries; /* by entry_id; they move as the queue grows */
    uint32_t next_id;
    struct map contents; /* hashes of all that entries have held */
};

void queue_free(struct queue *queue);

/* Writes a new entry's file, under the next id. It takes the input that the target was given. */
int queue_save(struct queue *queue, struct input_meta meta, struct bytes input, struct error *err);
/* Takes in a file that is already there, without reading it. */
void queue_adopt(struct queue *queue, const struct input_meta *meta, const char *file_name);
/* Shows the entry to the custom mutators, which may change it, and keeps its processed copy. */
int queue_announce(struct queue *queue, entry_id index, uint32_t parent_id, struct error *err);
/* Whether the custom mutators want it fuzzed now. */
bool queue_is_wanted(struct queue *queue, entry_id index);

/* The contents stay valid until the next call of any function here. */
int queue_read(struct queue *queue, entry_id index, struct bytes *out, struct error *err);
/* A copy in the form that the target is given, which the caller frees. */
int queue_read_for_target(struct queue *queue, entry_id index, struct bytes *out,
                          struct error *err);
int queue_rewrite(struct queue *queue, entry_id index, struct bytes input, struct error *err);
bool queue_has_held(const struct queue *queue, struct bytes input);

#endif

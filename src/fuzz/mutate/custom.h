/*
 * AFL++'s custom mutators: shared libraries with the hooks of its docs/custom_mutators.md (4.22a).
 * Once a hook has failed, none is called any more, and mutators_check says why.
 */
#ifndef FUZZ_MUTATE_CUSTOM_H
#define FUZZ_MUTATE_CUSTOM_H

#include "base/array.h"
#include "base/file.h"
#include "base/rng.h"

enum mutator_hook {
    HOOK_INIT,
    HOOK_DEINIT,
    HOOK_FUZZ,
    HOOK_FUZZ_COUNT,
    HOOK_SPLICE_OPTOUT,
    HOOK_DESCRIBE,
    HOOK_POST_PROCESS,
    HOOK_POST_RUN,
    HOOK_INIT_TRIM,
    HOOK_TRIM,
    HOOK_POST_TRIM,
    HOOK_HAVOC_MUTATION,
    HOOK_HAVOC_PROBABILITY,
    HOOK_QUEUE_GET,
    HOOK_QUEUE_NEW_ENTRY,
};
#define HOOK_COUNT 15
#define MUTATOR_DESCRIPTION_SIZE 48
/* An input that timed out may join the queue this many timeouts later. */
#define MUTATORS_KEPT_FORMS 64

struct mutator {
    char *path;
    void *hooks[HOOK_COUNT];
    void *state;
    unsigned havoc_percent;
};

/* A zeroed one has no library, and passes every input through. */
struct mutators {
    ARRAY(struct mutator) list;
    size_t min_size, max_size;
    bool post_processes, failed;
    struct error failure;
    uint8_t *argument; /* hooks get a copy here, since they may write to it */
    struct bytes last_raw, last_processed;
    struct {
        uint64_t hash; /* of the processed form */
        struct bytes raw;
    } kept[MUTATORS_KEPT_FORMS];
    size_t n_kept;
    char description[MUTATOR_DESCRIPTION_SIZE];
};

/* The owner has set the two sizes. `paths` may be NULL. mutators_close is due even on failure. */
int mutators_open(struct mutators *mutators, const char *paths, uint32_t seed, struct error *err);
void mutators_close(struct mutators *mutators);
int mutators_check(const struct mutators *mutators, struct error *err);
bool mutators_have(const struct mutators *mutators, enum mutator_hook hook);

/* Bytes that these functions return are valid until the next call of the same one. */

/* The input after all post-process hooks. It is empty if one of them refuses it. */
struct bytes mutators_process(struct mutators *mutators, struct bytes input);
/* The same for an input that has to run: one that is refused stays as it is. */
struct bytes mutators_for_target(struct mutators *mutators, struct bytes input);
/* What `processed` was made from, if that was the last input or a kept one; otherwise itself. */
struct bytes mutators_unprocessed(const struct mutators *mutators, struct bytes processed);
void mutators_keep_last(struct mutators *mutators);

void mutators_post_run(struct mutators *mutators);
/* Whether all of them want this entry fuzzed now. */
bool mutators_queue_get(struct mutators *mutators, const char *path);
/* Whether any has changed the file. `parent_path` may be NULL. */
bool mutators_queue_new_entry(struct mutators *mutators, const char *path, const char *parent_path);
/* Applies each havoc hook by its chance, in place. Says whether the input has changed. */
bool mutators_havoc(struct mutators *mutators, struct rng *rng, struct bytes *input);

/* The rest are for one library, which must have the hook. */

uint32_t mutator_fuzz_count(struct mutators *mutators, struct mutator *mutator, struct bytes input);
/* No data means that it has no more for this entry, and no size that this one is to be skipped. */
struct bytes mutator_fuzz(struct mutators *mutators, struct mutator *mutator, struct bytes input,
                          struct bytes donor);
/* Of its last mutation. NULL if it gives none, or lacks the hook. */
const char *mutator_describe(struct mutators *mutators, struct mutator *mutator);

/* Returns the number of steps. The library may use `input` until they are done. */
int32_t mutator_init_trim(struct mutators *mutators, struct mutator *mutator, struct bytes input);
struct bytes mutator_trim(struct mutators *mutators, struct mutator *mutator);
/* Returns the number of the next step. */
int32_t mutator_post_trim(struct mutators *mutators, struct mutator *mutator, bool was_taken);

#endif

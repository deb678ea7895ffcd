/*
 * The `journal` file: where each saved input came from, and what has been done with it. A line is
 * written before the file that it describes, so a file always has its line; a line whose file
 * never appeared is replaced by the next one with that id.
 */
#ifndef STORE_JOURNAL_H
#define STORE_JOURNAL_H

#include "base/map.h"
#include "store/favour.h"
#include "store/folder.h"

#define JOURNAL_FILE "journal"
/* In the name of a hang that was stopped at the limit on memory. */
#define MEMORY_MARK ",out-of-memory"
#define MAX_JOURNAL_SIZE ((size_t)1 << 30)

/* How an input was made. The strings are borrowed. */
struct origin {
    const char *op;          /* the stage, or "seed", "sync" or "resume" */
    const char *source;      /* a seed's path or a peer's name; otherwise NULL */
    uint32_t parent;         /* a queue id, in the peer's queue for "sync"; or ID_NONE */
    uint32_t donor;          /* the other half of a splice, or ID_NONE */
    uint32_t stacked;        /* havoc operators applied */
    uint32_t depth;          /* seeds and imports have 1 */
    unsigned favour;         /* why the parent was being fuzzed: see favour.h */
    const char *description; /* from a custom mutator, for the name only; may be NULL */
};

static inline struct origin origin_outside(const char *op, const char *source)
{
    return (struct origin){op, source, .parent = ID_NONE, .donor = ID_NONE, .depth = 1};
}

/* All that the journal knows of one saved input. */
struct input_meta {
    uint32_t id;
    struct origin origin;
    uint64_t time_ms, execs; /* the campaign's age when it was found */
    bool new_edge, new_record;
    uint32_t run_us;    /* 0 if it has to be measured again */
    uint32_t rounds;    /* how often it was fuzzed, rounded down to a power of two when read back */
    bool variable;      /* it has shown an unstable edge */
    int signal;         /* of a crash; 0 for an exit code that counts as one */
    bool unconfirmed;   /* a crash that did not happen again natively */
    bool guarded;       /* a crash under the heap guard */
    bool out_of_memory; /* a hang that was stopped at the limit on memory */
};

/* A journal as read. A zeroed one is empty. */
struct journal {
    struct {
        ARRAY(struct input_meta) inputs;
        struct map by_id;
    } kinds[SAVED_KIND_COUNT];
    struct map stages_done;
    bool seeded;             /* all seeds have been taken in */
    uint64_t time_ms, execs; /* the latest that any line gives */
    void *text;
};

/* Takes `text` over. Any bytes are safe; what makes no sense is passed over. */
void journal_parse(struct journal *journal, struct bytes text);
void journal_free(struct journal *journal);
/* NULL if the journal has no line for it. */
const struct input_meta *journal_find(const struct journal *journal, enum saved_kind kind,
                                      uint32_t id);
bool journal_has_stage(const struct journal *journal, uint32_t id, const char *stage);
/* Forgets what depended on the old target: run times, rounds and stages. */
void journal_forget_work(struct journal *journal);

/* Writes the line and then the file. `name`, relative to the folder, is the caller's to free. */
int journal_save(struct folder *folder, enum saved_kind kind, const struct input_meta *meta,
                 struct bytes input, char **name, struct error *err);
int journal_note_time(struct folder *folder, uint32_t id, uint32_t run_us, bool variable,
                      struct error *err);
int journal_note_rounds(struct folder *folder, uint32_t id, uint32_t rounds, unsigned favour,
                        uint64_t time_ms, struct error *err);
/* Records, in `journal` too, that a stage which runs once for each entry has finished. */
int journal_note_stage(struct folder *folder, struct journal *journal, uint32_t id,
                       const char *stage, struct error *err);
int journal_note_seeded(struct folder *folder, struct error *err);
int journal_note_changed_target(struct folder *folder, struct error *err);

#endif

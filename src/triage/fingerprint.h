/* What a bug is known by in the next build of its program. Baselines store these hashes. */
#ifndef TRIAGE_FINGERPRINT_H
#define TRIAGE_FINGERPRINT_H

#include "base/hash_set.h"

/* Raise it with any change that gives a bug another fingerprint. */
#define FINGERPRINT_VERSION 1

/* A zeroed one is empty. */
struct fingerprints {
    uint64_t chief; /* the one that depends least on which inputs were found */
    unsigned rank;  /* how little */
    hash_set all;   /* any of them identifies the bug */
    /* Other bugs may have these too. They count only if the same input shows them again. */
    hash_set likenesses;
};

struct crash;
struct graphs;

/* `depth` is as for crash_keys. */
struct fingerprints fingerprints_of(struct graphs *graphs, const struct crash *crash,
                                    unsigned depth);
/* Adds those of another crash of the same bug. */
void fingerprints_merge(struct fingerprints *into, const struct fingerprints *other);
void fingerprints_free(struct fingerprints *fingerprints);

/* A hash as it is printed: 16 hexadecimal digits. */
struct hash_text {
    char text[17];
};

struct hash_text hash_text(uint64_t hash);

#endif

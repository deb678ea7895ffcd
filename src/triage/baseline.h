/* An earlier `triage --json`, read back; and the part of that document which is only for this. */
#ifndef TRIAGE_BASELINE_H
#define TRIAGE_BASELINE_H

#include <jansson.h>

#include "triage/triage.h"

/* Where a bug's object holds its evidence. */
#define BASELINE_KEY "evidence"

struct earlier_input {
    uint64_t hash;
    struct bytes content; /* without data, if the document had no room for it */
};

struct earlier_bug {
    struct fingerprints fingerprints;
    const char *kind, *place;
    bool is_hang, needs_guard;
    ARRAY(struct earlier_input) inputs;
};

/* A zeroed one is empty. */
struct baseline {
    ARRAY(struct earlier_bug) bugs; /* and hangs */
    unsigned depth;
    json_t *document; /* has the strings */
};

/* baseline_free is due even if this fails. */
int baseline_read(const char *path, struct baseline *out, struct error *err);
void baseline_free(struct baseline *baseline);

/* What a later triage needs to recognise the bug, and to try it without the files. */
json_t *baseline_evidence(const struct bug *bug);

/* Gives an input of the baseline a file, which commands can name. The caller frees the path. */
int baseline_save_input(struct bytes input, char **path, struct error *err);

#endif

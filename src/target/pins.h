/*
 * The program and its libraries as they were when a campaign first ran them. If `make` or a package
 * manager replaces one, the sandbox goes on showing the old one at its path.
 */
#ifndef TARGET_PINS_H
#define TARGET_PINS_H

#include <stdbool.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/error.h"

struct pin {
    char *path;
    char *leads_to;   /* for a symbolic link, the file; otherwise NULL */
    int fd;           /* the old content; -1 for a link */
    bool is_copy;     /* `fd` is not the file itself */
    struct stat then; /* of what `path` led to */
    bool is_replaced;
};

/* A zeroed one is empty. */
struct pins {
    ARRAY(struct pin) list;
    size_t n_replaced;
};

void pins_free(struct pins *pins);

/* Pins a file and the links by which the loader finds it. Does nothing with NULL `pins`. */
void pins_add(struct pins *pins, const char *path);
/* Looks at the files again, and returns how many have been replaced so far. */
size_t pins_check(struct pins *pins);
/* NULL if the file is not pinned. */
const struct pin *pins_find(const struct pins *pins, const char *path);

/* Writes what was replaced below `root`, each at its own path. */
int pins_lay_out(const struct pins *pins, const char *root, struct error *err);
/* Sets the cause and the remedy for a campaign that cannot keep to its files. Returns -1. */
int pins_explain_loss(const struct pins *pins, struct error *err);

#endif

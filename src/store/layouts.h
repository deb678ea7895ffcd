/* What is known of the input's format: each entry's file in `layouts/`, and the `checks` file. */
#ifndef STORE_LAYOUTS_H
#define STORE_LAYOUTS_H

#include "layout/layout.h"
#include "store/folder.h"

#define CHECKS_FILE "checks"
#define CHECK_TEXT_SIZE 64
/* The algorithm of a checksum that only the program can compute. */
#define CHECK_OPAQUE "unknown algorithm"

/*
 * Reads the layout of an entry of the instance at `path`. Any bytes are safe, and a missing file is
 * an empty layout. It may be out of date: layout_keep_right checks it against the entry.
 */
void layouts_read(const char *path, uint32_t id, struct input_layout *out);
int layouts_write(struct folder *folder, uint32_t id, const struct input_layout *layout,
                  struct error *err);

/* A branch at which the program turns away inputs whose bytes do not agree. */
struct stored_check {
    uint32_t key; /* the same in every run of ptortoise */
    char module[CHECK_TEXT_SIZE];
    uint64_t vaddr;
    char algorithm[CHECK_TEXT_SIZE]; /* empty while no field is known that satisfies it */
    uint64_t n_sampled, n_rejected;  /* of havoc's inputs */
};

typedef ARRAY(struct stored_check) stored_checks;

/* Appends those of the instance at `path`. Any bytes are safe. */
void layouts_read_checks(const char *path, stored_checks *out);
int layouts_write_checks(struct folder *folder, const stored_checks *checks, struct error *err);

#endif

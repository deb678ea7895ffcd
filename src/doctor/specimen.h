/* The built-in program, unpacked, and the edges that single-stepping finds in it. */
#ifndef DOCTOR_SPECIMEN_H
#define DOCTOR_SPECIMEN_H

#include "base/error.h"
#include "doctor/specimen/protocol.h"

struct specimen {
    char *folder;
    char *argv[3];
    char *stepped[HABIT_COUNT], *stepped_loop; /* kept after their first use */
};

/* specimen_close is due even if this fails. */
int specimen_open(struct specimen *specimen, struct error *err);
/* Removes the folder. */
void specimen_close(struct specimen *specimen);

const char *habit_name(enum habit habit);

/*
 * The edges of a request as `ptortoise trace` prints them; the caller frees them. HABIT_LOOP takes
 * 2 rounds or more, of which only three are stepped; other habits take none.
 */
int specimen_edges(struct specimen *specimen, struct specimen_request request, char **edges,
                   struct error *err);

#endif

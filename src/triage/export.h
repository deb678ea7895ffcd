/* Writes a folder for each bug and each hang, several at a time. */
#ifndef TRIAGE_EXPORT_H
#define TRIAGE_EXPORT_H

#include "triage/ticket.h"

struct export_options {
    const char *path;
    unsigned n_jobs; /* 0 for one on each core */
    ticket_minimiser *shorten_crash;
    void (*progress)(void *context, size_t done, size_t total, uint64_t n_runs); /* may be NULL */
    void *context;
};

/* Makes the folder, so that a path that cannot be written is refused before the triage. */
int export_prepare(const char *path, struct error *err);

/* `triage_options` are those that gave the triage. */
int export_bugs(const struct triage *triage, const struct triage_options *triage_options,
                const struct export_options *options, struct error *err);

#endif

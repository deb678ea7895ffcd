/* A plan's file as lines, whatever editor saved it. */
#ifndef COMPARE_PLAN_TEXT_H
#define COMPARE_PLAN_TEXT_H

#include "base/error.h"

struct plan_text {
    char *all, *next; /* the owner frees `all` */
    unsigned line, n_read;
};

int plan_text_read(const char *path, struct plan_text *out, struct error *err);

/*
 * The next line that says something, without its comment and outer blanks, and joined to those
 * that continue it; or NULL. `line` is then the number of its first line.
 */
char *plan_text_next(struct plan_text *text);

/* Refuses a word processor's quotes and spaces, which would pass for part of a word. */
int plan_text_check(const char *line, struct error *err);

/* Cuts the blanks off both ends, in place. */
char *plan_text_trim(char *text);

#endif

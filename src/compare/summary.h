/* A comparison's results as tables of text, from which both the page and the Markdown are made. */
#ifndef COMPARE_SUMMARY_H
#define COMPARE_SUMMARY_H

#include <stdio.h>

#include "base/strings.h"
#include "compare/results.h"

struct table {
    char *title, *legend;
    size_t n_columns, n_labels; /* the first columns are labels, and the others figures */
    strings cells;              /* row by row, headings first */
};

struct summary {
    char *setting;   /* how the trials were run */
    strings caveats; /* what makes them less comparable than they look */
    ARRAY(struct table) tables;
};

void summary_make(const struct results *results, struct summary *out);
void summary_free(struct summary *summary);

/* Fills in `setting` and `caveats`; a part of summary_make. */
void summary_describe(const struct results *results, struct summary *summary);

/* Markdown, aligned so that it reads well on a terminal too. */
void summary_write_text(FILE *out, const struct results *results);
void summary_write_page(FILE *out, const struct results *results);

#endif

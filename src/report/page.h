/* A campaign as one page of HTML. */
#ifndef REPORT_PAGE_H
#define REPORT_PAGE_H

#include "report/block_coverage.h"
#include "report/first_finds.h"

/* An empty blocks leaves out the sections on coverage. */
void page_write(FILE *out, const struct history *history, const struct first_finds *first_finds,
                const struct block_coverage *blocks);

/* Its sections, each in a file of its own. */
void page_charts(FILE *out, const struct history *history, const struct first_finds *first_finds);
void page_bugs(FILE *out, const struct history *history, const struct first_finds *first_finds);
/* Whether that section has anything to show. */
bool page_has_fields(const struct history *history);
void page_fields(FILE *out, const struct history *history);
bool page_has_target(const struct history *history);
void page_target(FILE *out, const struct history *history, const struct block_coverage *blocks);
void page_frontier(FILE *out, const struct block_coverage *blocks);
void page_coverage(FILE *out, const struct block_coverage *blocks);

#endif

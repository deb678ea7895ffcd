/* A triage as text for people. */
#ifndef TRIAGE_TEXT_H
#define TRIAGE_TEXT_H

#include <stdio.h>

#include "triage/triage.h"

void triage_write_text(FILE *out, const struct triage *triage);

/* For the program's maintainer: all frames, and nothing of our files. */
void triage_write_report(FILE *out, const struct bug *bug);

/* One row of either, with `text` made safe for a terminal. */
void triage_write_row(FILE *out, const char *title, const char *text);

#endif

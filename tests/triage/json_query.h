/* Running triage, and asking jq about its JSON. */
#ifndef TESTS_TRIAGE_JSON_QUERY_H
#define TESTS_TRIAGE_JSON_QUERY_H

#include "tests/support/test.h"

/* A folder with a file for each word, named as its content. */
const char *folder_of_words(const char *name, const char *words);

/* Runs triage, and keeps its JSON for `query`, in the scratch file "json". */
void triage(const char *arguments);
const char *query(const char *filter);

#endif

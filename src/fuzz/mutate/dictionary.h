/* Tokens for the mutator, from dictionaries in the format of AFL and libFuzzer. */
#ifndef FUZZ_MUTATE_DICTIONARY_H
#define FUZZ_MUTATE_DICTIONARY_H

#include "base/array.h"
#include "base/file.h"
#include "base/map.h"
#include "fuzz/listener.h"

#define MAX_TOKEN_SIZE 128
#define MAX_DICTIONARY_SIZE (16 << 20)

/* A zeroed dictionary is empty. */
struct dictionary {
    ARRAY(struct bytes) tokens;
    struct map known; /* the tokens' hashes */
};

void dictionary_free(struct dictionary *dictionary);

/* Copies a token of 1 to MAX_TOKEN_SIZE bytes, unless it is there already. */
void dictionary_add(struct dictionary *dictionary, const uint8_t *data, size_t size);

/*
 * Adds the tokens of a dictionary's text whose level is at most `level`. A bad line is left out
 * with a warning that gives `name` and its number. Returns how many lines were good.
 */
size_t dictionary_parse(struct dictionary *dictionary, struct bytes text, const char *name,
                        uint64_t level, const struct listener *listener);

/* Loads FILE, FILE@LEVEL, or a folder with one token in each file. It fails if there is none. */
int dictionary_load(struct dictionary *dictionary, const char *argument,
                    const struct listener *listener, struct error *err);

#endif

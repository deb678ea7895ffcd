/* A plan's programs and configurations on this machine: variables expanded, and files found. */
#ifndef COMPARE_SUBJECT_H
#define COMPARE_SUBJECT_H

#include "base/file_list.h"
#include "base/strings.h"
#include "compare/plan.h"

void words_add(strings *words, const char *word);

struct subject {
    const struct section *section;
    strings argv; /* the program's path is absolute, as is that of the seeds */
    char *seeds_path;
    char *canaries_path; /* or NULL */
    struct file_list seeds;
    uint64_t program_hash, seeds_hash;
};

/* subject_free is due even if this fails. Both of these set PLAN_DIR in our environment. */
int subject_find(const struct section *program, struct subject *out, struct error *err);
void subject_free(struct subject *subject);

/* Fails if the configuration uses a variable that is not set, or its options cannot be split. */
int subject_check_fuzzer(const struct section *configuration, struct error *err);

/* The command that fuzzes `subject` into `out_path`. It sets the variables for that command. */
int subject_command(const struct subject *subject, const struct section *configuration,
                    const char *out_path, strings *command, struct error *err);

#endif

/* Claims a campaign's folder, and writes the files that describe it to AFL++'s tools and ours. */
#ifndef FUZZ_SETUP_H
#define FUZZ_SETUP_H

#include "fuzz/options.h"
#include "fuzz/output.h"

#define MAIN_NODE_FILE "is_main_node"

/* What can be refused before anything is run or created. */
int setup_check(const struct campaign_options *options, struct error *err);

/* Locks the folder and says whether to resume it. A new campaign never replaces an old one. */
int setup_claim(struct output *output, const struct campaign_options *options, bool *resumes,
                struct error *err);

/* Fills in the manifest. */
void setup_describe(struct manifest *manifest, const struct campaign_options *options,
                    const char *program_path);
int setup_write(struct output *output, const struct campaign_options *options, struct error *err);

#endif

/* All that a campaign records and says: its instance's folder, what that holds, and the listener.
 */
#ifndef FUZZ_OUTPUT_H
#define FUZZ_OUTPUT_H

#include "fuzz/listener.h"
#include "store/journal.h"
#include "store/manifest.h"
#include "store/stats.h"

/* The owner sets `listener`, and zeroes the rest. */
struct output {
    const struct listener *listener;
    struct folder *folder;
    struct manifest manifest;
    struct journal journal;
    struct stats stats;
    char *command_line;
    uint64_t start_us, earlier_ms; /* this start, and the campaign's age then */
};

void output_close(struct output *output);

uint64_t output_age_ms(const struct output *output);
/* For an input that is found now. */
struct input_meta output_meta(const struct output *output, const struct origin *origin);

int output_write_manifest(struct output *output, struct error *err);
/* Records that a stage which runs once for each entry has finished. */
int output_note_stage(struct output *output, uint32_t id, const char *stage, struct error *err);

#endif

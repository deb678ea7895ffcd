/* The `campaign` file: the folder's format version, and what was run in it and how. */
#ifndef STORE_MANIFEST_H
#define STORE_MANIFEST_H

#include "cfg/cfg.h"
#include "store/fields.h"
#include "trace/tracer.h"

#define MANIFEST_FILE "campaign"
#define SETUP_FILE "fuzzer_setup"
/* When a resume changes the target, the old file stays as campaign.N, for the crashes below id N.
 */
#define EARLIER_MANIFEST_PREFIX MANIFEST_FILE "."
#define MAX_MANIFEST_SIZE (16 << 20)
/* Raised only for a change that an older reader would misread. New keys and lines are not one. */
#define FOLDER_FORMAT 1

struct code_file {
    char *path;
    uint64_t hash;
};

/* It owns its strings, of which any may be NULL. A zeroed one is empty. */
struct manifest {
    struct target target; /* settled, and with the program's absolute path */
    strings modules;
    bool has_variables; /* false as read from a file of the first release, which stored none */
    uint64_t program_hash;
    ARRAY(struct code_file) libraries; /* those in which the queue has edges */
    char *seeds_path, *risky_path;     /* absolute */
    char *metric, *focus;              /* --metric and --target */
    struct weights thresholds;
};

/* `text` is spoilt; `path` is for messages. Any bytes are safe. On failure `out` is empty. */
int manifest_parse(struct bytes text, const char *path, struct manifest *out, struct error *err);
/* Reads the manifest of the instance folder OUT/NAME. */
int manifest_read(const char *folder_path, struct manifest *out, struct error *err);

struct earlier_manifest {
    uint32_t crashes_below;
    struct manifest manifest;
};

/* In the order of their time. A zeroed one is empty. */
typedef ARRAY(struct earlier_manifest) earlier_manifests;

int manifest_read_earlier(const char *folder_path, earlier_manifests *out, struct error *err);
/* The index of the one under which a crash was found; the count, if it was under none of them. */
size_t manifest_find_earlier(const earlier_manifests *earlier, uint32_t crash_id);
void manifest_free_earlier(earlier_manifests *earlier);

fields_writer manifest_format(const struct manifest *manifest);
void manifest_free(struct manifest *manifest);

/* Fills in how the target is run, and hashes the program. */
void manifest_set_target(struct manifest *manifest, const struct tracer_options *options,
                         const char *program_path);
/* 0 if the file cannot be read. */
uint64_t manifest_hash_file(const char *path);
/* The reverse: options that run the target as the campaign did. They point into the manifest. */
struct tracer_options manifest_tracer_options(const struct manifest *manifest);
/* Hashes and adds a file, unless it is the program or unreadable. Returns whether it did. */
bool manifest_add_library(struct manifest *manifest, const char *path);

bool manifest_has_same_modules(const struct manifest *a, const struct manifest *b);
/* A library that is no longer as the manifest has it, or NULL. */
const char *manifest_changed_library(const struct manifest *manifest);
/* What has changed since `old` that bears on coverage, as a noun that points into `old` or is
 * static; or NULL. */
const char *manifest_change(const struct manifest *old, const struct manifest *now);

#endif

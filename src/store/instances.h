/* The instances in an output folder: ours, and those of other fuzzers beside them. */
#ifndef STORE_INSTANCES_H
#define STORE_INSTANCES_H

#include "store/stats.h"

bool instance_is_ours(const char *path);
/* Whether the folder is any fuzzer's instance. */
bool instance_is_one(const char *path);

/* The paths of those in the output folder `out`, ours first. The caller frees them. */
strings instances_below(const char *out);
/* The same, or `path` alone if that is an instance itself, as the original AFL's output folder is.
 */
strings instances_at(const char *path);

/* Zeroes if it has none. */
struct stats instance_stats(const char *path);

#endif

/* The crash files under a path, and for each set of them the way to run its program. */
#ifndef TRIAGE_SOURCES_H
#define TRIAGE_SOURCES_H

#include "base/file_list.h"
#include "store/manifest.h"
#include "triage/triage.h"

struct crash_source {
    struct file_list files;
    struct file_list hangs; /* those of an instance; none for loose files */
    struct tracer_options
        options;         /* owns its target; the modules are the caller's or the instance's */
    unsigned timeout_ms; /* the campaign's; 0 if it is not known */
};

/* A zeroed one is empty. */
struct crash_sources {
    ARRAY(struct crash_source)
    of; /* of each instance, first its latest target and then the earlier ones */
    ARRAY(struct manifest) manifests;
};

/* What `given` says wins over what is stored. Notes and warnings go to `triage`. sources_free is
 * always due. */
int sources_find(const char *path, const struct tracer_options *given, struct crash_sources *out,
                 struct triage *triage, struct error *err);
void sources_free(struct crash_sources *sources);

/* Whether the source has a program, and none before it is run in the same way. */
bool sources_differs_from_earlier(const struct crash_sources *sources, size_t index);

unsigned sources_timeout(const struct crash_source *source, const struct triage_options *options);
/* One that runs the source's program, with that limit. The caller closes it. */
struct analyzer *sources_analyzer(const struct crash_source *source,
                                  const struct triage_options *options);

#endif

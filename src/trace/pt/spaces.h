/* The code in the target's address spaces, and the layouts that describe it to a decoder. */
#ifndef TRACE_PT_SPACES_H
#define TRACE_PT_SPACES_H

#include <sys/types.h>

#include "base/array.h"
#include "base/error.h"
#include "target/launch.h"
#include "target/proc_maps.h"
#include "trace/execution.h"
#include "trace/selection.h"

/* Mappings by address. Their paths and bytes belong to the catalogue. Zeroed, it is empty. */
struct process_space {
    ARRAY(struct code_mapping) mappings;
};

/* Keeps one copy of each module's name and of each layout, so that runs can share them. */
struct catalogue {
    const struct selection *selection;
    const struct launch *launch; /* may be NULL */
    ARRAY(struct known_module) modules;
    ARRAY(struct layout *) layouts;
    uint64_t last_version;
    struct proc_maps maps;
    struct process_space scratch;
};

void catalogue_free(struct catalogue *catalogue);
/* Bounds its memory between runs: if there are many, drops the layouts, and the names that no space
 * in `keep` uses. NULL ends that list. */
void catalogue_trim(struct catalogue *catalogue, const struct process_space *const *keep);

/* Describes a new mapping. */
struct code_mapping catalogue_mapping(struct catalogue *catalogue, const char *path, uint64_t start,
                                      uint64_t size, uint64_t file_offset);
/* Whether its code cannot be had, because it has no file and may change. No layout lists such. */
bool mapping_is_generated(const struct code_mapping *mapping);

/* `machine`, which gives the filters and the CPU, with the mappings of `space` and a version. */
const struct layout *catalogue_layout(struct catalogue *catalogue,
                                      const struct process_space *space,
                                      const struct layout *machine);

/* Replaces `space` with what a live process has mapped. */
int space_read(struct process_space *space, struct catalogue *catalogue, pid_t pid,
               struct error *err);
void space_copy(struct process_space *to, const struct process_space *from);
bool space_is_generated(const struct process_space *space, uint64_t ip);
/* Whether other code than that of `mapping` lies at any of its addresses. */
bool space_conflicts(const struct process_space *space, const struct code_mapping *mapping);
/* Drops any other code that was there. */
void space_add(struct process_space *space, struct code_mapping mapping);

#endif

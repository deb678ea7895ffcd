/* The mappings of a live process. */
#ifndef TARGET_PROC_MAPS_H
#define TARGET_PROC_MAPS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/types.h>

#include "base/array.h"

struct proc_mapping {
    uint64_t start, end, file_offset;
    uint64_t device, inode; /* the inode is 0 without a file */
    int protection;         /* as for mmap */
    bool shared;
    const char *path; /* or "", or a name such as "[vdso]" */
};

/* Zeroed before its first use. */
struct proc_maps {
    ARRAY(struct proc_mapping) mappings; /* by address */
    char *text;                          /* holds the paths */
};

/* Replaces what `maps` held. Says whether the process is still there. */
bool proc_maps_read(pid_t pid, struct proc_maps *maps);
void proc_maps_free(struct proc_maps *maps);

const struct proc_mapping *proc_maps_find(const struct proc_maps *maps, uint64_t address);
bool proc_maps_allow(const struct proc_maps *maps, uint64_t address, int protection);

/* Whether the mapping's code can be read from a file at its path. */
bool proc_mapping_has_file(const struct proc_mapping *mapping);

#endif

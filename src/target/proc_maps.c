#include "target/proc_maps.h"

#include <string.h>

#include "base/proc.h"
#include "target/sysroot.h"

/* The one character that the kernel escapes there. */
static char *with_newlines(char *path)
{
    for (char *at = path; (at = strstr(at, "\\012"));) {
        *at++ = '\n';
        memmove(at, at + 3, strlen(at + 3) + 1);
    }
    return path;
}

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE PATH". */
static bool parse_line(char *line, struct proc_mapping *mapping)
{
    char *at = line;

    mapping->start = strtoull(at, &at, 16);
    mapping->end = strtoull(at + (*at == '-'), &at, 16);
    if (strlen(at) < sizeof(" rwxp"))
        return false;
    mapping->protection = (at[1] == 'r' ? PROT_READ : 0) | (at[2] == 'w' ? PROT_WRITE : 0) |
                          (at[3] == 'x' ? PROT_EXEC : 0);
    mapping->shared = at[4] == 's';
    mapping->file_offset = strtoull(at + 5, &at, 16);
    mapping->device = strtoull(at, &at, 16) << 32;
    mapping->device |= strtoull(at + (*at == ':'), &at, 16);
    mapping->inode = strtoull(at, &at, 10);
    mapping->path = with_newlines(at + strspn(at, " "));
    const char *lent = strstr(mapping->path, SYSROOT_HOST "/");
    mapping->path = lent ? lent + strlen(SYSROOT_HOST) : mapping->path;
    return true;
}

bool proc_maps_read(pid_t pid, struct proc_maps *maps)
{
    char *rest = NULL;

    maps->mappings.count = 0;
    free(maps->text);
    maps->text = proc_read(pid, "maps");
    if (!maps->text)
        return false;
    for (char *line = strtok_r(maps->text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        struct proc_mapping mapping;
        if (parse_line(line, &mapping))
            array_push(&maps->mappings, mapping);
    }
    return true;
}

void proc_maps_free(struct proc_maps *maps)
{
    array_free(&maps->mappings);
    free(maps->text);
    maps->text = NULL;
}

const struct proc_mapping *proc_maps_find(const struct proc_maps *maps, uint64_t address)
{
    for (size_t i = 0; i < maps->mappings.count; i++)
        if (address >= maps->mappings.items[i].start && address < maps->mappings.items[i].end)
            return &maps->mappings.items[i];
    return NULL;
}

bool proc_maps_allow(const struct proc_maps *maps, uint64_t address, int protection)
{
    const struct proc_mapping *mapping = proc_maps_find(maps, address);

    return mapping && mapping->protection & protection;
}

bool proc_mapping_has_file(const struct proc_mapping *mapping)
{
    static const char deleted[] = " (deleted)";
    size_t length = strlen(mapping->path);

    return mapping->inode && mapping->path[0] == '/' &&
           (length < sizeof(deleted) ||
            strcmp(mapping->path + length - strlen(deleted), deleted) != 0);
}

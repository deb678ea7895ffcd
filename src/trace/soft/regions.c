#include "trace/soft/regions.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "target/remote.h"

#define FIRST_ID (REGION_GENERATED + 1)
/* Names for code that shares its addresses with other code: a range that Linux leaves empty. */
#define ALIAS_BASE 0x200000000000
#define ALIAS_STEP 0x100000000

/* Equal identities mean equal code at equal addresses. */
struct identity {
    uint64_t start, end, file_offset, device, inode;
    uint64_t changed_ns;
    uint64_t difference; /* a hash of the code if that differs from its file; otherwise 0 */
};

struct known_region {
    struct identity identity;
    struct code_region region;
    char *path;
};

void regions_forget_maps(struct regions *regions)
{
    regions->maps_pid = 0;
}

static const struct proc_mapping *find_mapping(struct regions *regions,
                                               const struct request *request)
{
    struct proc_maps *maps = &regions->maps;

    if (regions->maps_pid != request->pid || regions->maps_epoch != request->maps_epoch ||
        !proc_maps_allow(maps, request->pc, PROT_EXEC)) {
        regions->maps_pid = request->pid;
        regions->maps_epoch = request->maps_epoch;
        /* By thread, because the first thread may have ended, and then shows no mappings. */
        proc_maps_read(request->tid, maps);
    }
    return proc_maps_allow(maps, request->pc, PROT_EXEC) ? proc_maps_find(maps, request->pc) : NULL;
}

static uint64_t hash_difference(pid_t tid, const char *path, const struct identity *identity)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    uint64_t hash = 0;
    bool differs = false;

    for (uint64_t at = 0; at < identity->end - identity->start; at += AGENT_PAGE) {
        uint64_t live[AGENT_PAGE / 8] = {0}, stored[AGENT_PAGE / 8] = {0};
        remote_read(tid, identity->start + at, live, sizeof(live));
        differs |= pread(fd, stored, sizeof(stored), (off_t)(identity->file_offset + at)) < 0 ||
                   memcmp(live, stored, sizeof(live)) != 0;
        for (size_t i = 0; i < COUNT_OF(live); i++)
            hash = hash_mix(hash + live[i]);
    }
    if (fd >= 0)
        close(fd);
    return differs ? hash | 1 : 0;
}

/* Fails for code that can change without a system call, or that has no file to compare with. */
static bool identify(const struct proc_mapping *mapping, const char *file,
                     const struct request *request, struct identity *identity)
{
    struct stat st;

    identity->start = MAX(mapping->start, request->start);
    identity->end = MIN(mapping->end, request->end);
    identity->file_offset = mapping->file_offset + identity->start - mapping->start;
    identity->device = mapping->device;
    identity->inode = mapping->inode;
    if (mapping->protection & PROT_WRITE || mapping->shared ||
        identity->end - identity->start > REGION_KEY_BIAS)
        return false;
    if (strcmp(mapping->path, "[vdso]") == 0)
        return !request->reprotected;
    if (!proc_mapping_has_file(mapping) || stat(file, &st) || !S_ISREG(st.st_mode))
        return false;
    identity->changed_ns = (uint64_t)st.st_mtim.tv_sec * 1000000000 + (uint64_t)st.st_mtim.tv_nsec;
    if (request->reprotected)
        identity->difference = hash_difference(request->tid, file, identity);
    return true;
}

static bool same_placement(const struct identity *a, const struct identity *b)
{
    return a->device == b->device && a->inode == b->inode && a->changed_ns == b->changed_ns &&
           a->start - a->file_offset == b->start - b->file_offset;
}

/* A name of its own for code that lies where other traced code has lain. */
static uint64_t choose_alias(const struct regions *regions, const struct known_region *added)
{
    const struct identity *identity = &added->identity;
    bool conflicts = false;

    for (size_t i = 0; i < regions->known.count; i++) {
        const struct known_region *other = &regions->known.items[i];
        if (!other->region.traced)
            continue;
        if (same_placement(&other->identity, identity))
            return other->region.alias;
        conflicts |= other->identity.start < identity->end && identity->start < other->identity.end;
    }
    return conflicts ? ALIAS_BASE + added->region.id * ALIAS_STEP - identity->start : 0;
}

static void add(struct regions *regions, const struct identity *identity, const char *path,
                const char *file)
{
    struct known_region added = {
        .identity = *identity,
        .region = {.id = FIRST_ID + (uint32_t)regions->known.count,
                   .start = identity->start,
                   .end = identity->end},
        .path = mem_strdup(path),
    };

    added.region.traced = path[0] == '/' && !identity->difference &&
                          selection_includes(regions->selection, path) &&
                          file_starts_with(file, ELFMAG);
    if (added.region.traced)
        added.region.alias = choose_alias(regions, &added);
    array_push(&regions->known, added);
    if (path[0] != '/')
        return;
    array_push(&regions->mappings, (struct code_mapping){
                                       .path = added.path,
                                       .start = identity->start + added.region.alias,
                                       .end = identity->end + added.region.alias,
                                       .file_offset = identity->file_offset,
                                       .traced = added.region.traced,
                                   });
    regions->layout.version++;
}

static enum region_result find_or_add(struct regions *regions, const struct request *request,
                                      const struct proc_mapping *mapping, const char *file,
                                      struct code_region *out)
{
    struct identity identity = {0};
    size_t index = 0;

    if (!identify(mapping, file, request, &identity)) {
        *out = (struct code_region){REGION_GENERATED, mapping->start, mapping->end, 0, false};
        return REGION_FOUND;
    }
    for (; index < regions->known.count; index++)
        if (memcmp(&regions->known.items[index].identity, &identity, sizeof(identity)) == 0)
            break;
    if (FIRST_ID + index == REGION_COUNT)
        return REGION_NO_ROOM;
    if (index == regions->known.count)
        add(regions, &identity, mapping->path, file);
    *out = regions->known.items[index].region;
    return REGION_FOUND;
}

enum region_result regions_find(struct regions *regions, const struct request *request,
                                struct code_region *out)
{
    size_t index = request->region - (size_t)FIRST_ID;

    if (index < regions->known.count) {
        *out = regions->known.items[index].region;
        if (request->pc >= out->start && request->pc < out->end)
            return REGION_FOUND;
    }
    const struct proc_mapping *mapping = find_mapping(regions, request);
    if (!mapping)
        return REGION_NOT_CODE;
    char *file = launch_reach(regions->launch, mapping->path);
    enum region_result result = find_or_add(regions, request, mapping, file, out);
    free(file);
    return result;
}

const struct layout *regions_layout(struct regions *regions)
{
    regions->layout.version = MAX(regions->layout.version, 1);
    regions->layout.mappings = regions->mappings.items;
    regions->layout.n_mappings = regions->mappings.count;
    regions->layout.skips_untraced = true;
    return &regions->layout;
}

void regions_clear(struct regions *regions)
{
    for (size_t i = 0; i < regions->known.count; i++)
        free(regions->known.items[i].path);
    array_free(&regions->known);
    array_free(&regions->mappings);
    proc_maps_free(&regions->maps);
    regions->maps_pid = 0;
    regions->layout.version++;
}

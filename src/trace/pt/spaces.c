#include "trace/pt/spaces.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAX_LAYOUTS 64
#define MAX_MODULES 1024
/* Code without a file is copied out of the process; this is far more than a vDSO or our agent. */
#define MAX_COPIED_CODE (16 << 20)

#define KERNEL_HALF (1ULL << 63)

static const char generated_path[] = "[generated]";

struct known_module {
    char *path;
    uint8_t *bytes; /* NULL if it has a file */
    size_t size;
    bool traced;
};

static void drop_layouts(struct catalogue *catalogue)
{
    for (size_t i = 0; i < catalogue->layouts.count; i++) {
        free((void *)catalogue->layouts.items[i]->mappings);
        free(catalogue->layouts.items[i]);
    }
    catalogue->layouts.count = 0;
}

static bool is_used(const struct process_space *const *spaces, const struct known_module *module)
{
    for (; *spaces; spaces++)
        for (size_t i = 0; i < (*spaces)->mappings.count; i++)
            if ((*spaces)->mappings.items[i].path == module->path)
                return true;
    return false;
}

static void drop_modules(struct catalogue *catalogue, const struct process_space *const *keep)
{
    size_t kept = 0;

    for (size_t i = 0; i < catalogue->modules.count; i++) {
        struct known_module module = catalogue->modules.items[i];
        if (is_used(keep, &module)) {
            catalogue->modules.items[kept++] = module;
        } else {
            free(module.path);
            free(module.bytes);
        }
    }
    catalogue->modules.count = kept;
}

void catalogue_free(struct catalogue *catalogue)
{
    drop_layouts(catalogue);
    drop_modules(catalogue, (const struct process_space *[]){NULL});
    array_free(&catalogue->layouts);
    array_free(&catalogue->modules);
    array_free(&catalogue->scratch.mappings);
    proc_maps_free(&catalogue->maps);
}

void catalogue_trim(struct catalogue *catalogue, const struct process_space *const *keep)
{
    if (catalogue->layouts.count <= MAX_LAYOUTS && catalogue->modules.count <= MAX_MODULES)
        return;
    drop_layouts(catalogue);
    drop_modules(catalogue, keep);
}

/* With `bytes` NULL, any module of that name. */
static const struct known_module *find_module(const struct catalogue *catalogue, const char *path,
                                              const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < catalogue->modules.count; i++) {
        const struct known_module *module = &catalogue->modules.items[i];
        if (strcmp(module->path, path) == 0 &&
            (!bytes || (module->size == size && memcmp(module->bytes, bytes, size) == 0)))
            return module;
    }
    return NULL;
}

static const struct known_module *add_module(struct catalogue *catalogue, const char *path,
                                             const uint8_t *bytes, size_t size)
{
    const struct known_module *known = find_module(catalogue, path, bytes, size);

    if (known)
        return known;
    array_push(&catalogue->modules,
               (struct known_module){
                   .path = mem_strdup(path),
                   .bytes = bytes ? mem_copy(bytes, size) : NULL,
                   .size = size,
                   .traced = !bytes && selection_includes(catalogue->selection, path),
               });
    return &catalogue->modules.items[catalogue->modules.count - 1];
}

static struct code_mapping place(const struct known_module *module, uint64_t start, uint64_t size,
                                 uint64_t file_offset)
{
    return (struct code_mapping){
        .path = module->path,
        .start = start,
        .end = start + size,
        .file_offset = file_offset,
        .bytes = module->bytes,
        .traced = module->traced,
    };
}

/* With its address as its offset, any two that overlap count as the same code. */
static struct code_mapping generated(uint64_t start, uint64_t size)
{
    return (struct code_mapping){generated_path, start, start + size, .file_offset = start};
}

bool mapping_is_generated(const struct code_mapping *mapping)
{
    return mapping->path == generated_path;
}

static bool is_readable(const struct catalogue *catalogue, const char *path)
{
    char *file = launch_reach(catalogue->launch, path);
    bool result = access(file, R_OK) == 0;

    free(file);
    return result;
}

struct code_mapping catalogue_mapping(struct catalogue *catalogue, const char *path, uint64_t start,
                                      uint64_t size, uint64_t file_offset)
{
    const struct known_module *module = find_module(catalogue, path, NULL, 0);

    /* The kernel calls anonymous memory "//anon". */
    if (!module && path[0] == '/' && path[1] != '/' && is_readable(catalogue, path))
        module = add_module(catalogue, path, NULL, 0);
    /* Of the code that has no file, only the vDSO is the same in every process. */
    if (!module || (module->bytes && (strcmp(path, "[vdso]") != 0 || module->size != size)))
        return generated(start, size);
    return place(module, start, size, file_offset);
}

static bool same_layout(const struct layout *a, const struct layout *b)
{
    if (a->n_mappings != b->n_mappings || a->n_filters != b->n_filters ||
        memcmp(a->filters, b->filters, a->n_filters * sizeof(a->filters[0])) != 0)
        return false;
    for (size_t i = 0; i < a->n_mappings; i++) {
        const struct code_mapping *x = &a->mappings[i], *y = &b->mappings[i];
        if (x->path != y->path || x->start != y->start || x->end != y->end ||
            x->file_offset != y->file_offset)
            return false;
    }
    return true;
}

const struct layout *catalogue_layout(struct catalogue *catalogue,
                                      const struct process_space *space,
                                      const struct layout *machine)
{
    struct layout wanted = *machine;

    catalogue->scratch.mappings.count = 0;
    for (size_t i = 0; i < space->mappings.count; i++)
        if (!mapping_is_generated(&space->mappings.items[i]))
            array_push(&catalogue->scratch.mappings, space->mappings.items[i]);
    wanted.mappings = catalogue->scratch.mappings.items;
    wanted.n_mappings = catalogue->scratch.mappings.count;
    for (size_t i = 0; i < catalogue->layouts.count; i++)
        if (same_layout(catalogue->layouts.items[i], &wanted))
            return catalogue->layouts.items[i];

    struct process_space own = {0};
    space_copy(&own, &catalogue->scratch);
    wanted.mappings = own.mappings.items;
    wanted.version = ++catalogue->last_version;
    return array_push(&catalogue->layouts, mem_copy(&wanted, sizeof(wanted)));
}

/* NULL for what may change or cannot be read. */
static const struct known_module *copy_module(struct catalogue *catalogue, int memory_fd,
                                              const struct proc_mapping *mapping)
{
    size_t size = mapping->end - mapping->start;
    const struct known_module *module = NULL;

    if (size > MAX_COPIED_CODE || mapping->protection & PROT_WRITE || mapping->shared ||
        (!mapping->inode && strcmp(mapping->path, "[vdso]") != 0))
        return NULL;
    uint8_t *bytes = mem_alloc(size, 1);
    if (pread(memory_fd, bytes, size, (off_t)mapping->start) == (ssize_t)size)
        module = add_module(catalogue, mapping->path, bytes, size);
    free(bytes);
    return module;
}

int space_read(struct process_space *space, struct catalogue *catalogue, pid_t pid,
               struct error *err)
{
    char path[32];

    if (!proc_maps_read(pid, &catalogue->maps))
        return error_errno(err, "cannot read /proc/%d/maps", (int)pid);
    snprintf(path, sizeof(path), "/proc/%d/mem", pid);
    int memory_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (memory_fd < 0)
        return error_errno(err, "cannot read the target's memory from %s", path);

    space->mappings.count = 0;
    for (size_t i = 0; i < catalogue->maps.mappings.count; i++) {
        const struct proc_mapping *mapping = &catalogue->maps.mappings.items[i];
        if (!(mapping->protection & PROT_EXEC))
            continue;
        const struct known_module *module = proc_mapping_has_file(mapping)
                                                ? add_module(catalogue, mapping->path, NULL, 0)
                                                : copy_module(catalogue, memory_fd, mapping);
        uint64_t size = mapping->end - mapping->start;
        /* The vsyscall page is listed, but never executed. */
        if (mapping->start < KERNEL_HALF)
            array_push(&space->mappings,
                       module ? place(module, mapping->start, size, mapping->file_offset)
                              : generated(mapping->start, size));
    }
    close(memory_fd);
    return 0;
}

void space_copy(struct process_space *to, const struct process_space *from)
{
    array_reserve(&to->mappings, from->mappings.count);
    for (size_t i = 0; i < from->mappings.count; i++)
        to->mappings.items[i] = from->mappings.items[i];
    to->mappings.count = from->mappings.count;
}

bool space_is_generated(const struct process_space *space, uint64_t ip)
{
    for (size_t i = 0; i < space->mappings.count; i++)
        if (ip < space->mappings.items[i].end)
            return ip >= space->mappings.items[i].start &&
                   mapping_is_generated(&space->mappings.items[i]);
    return false;
}

static bool overlap(const struct code_mapping *a, const struct code_mapping *b)
{
    return a->start < b->end && b->start < a->end;
}

static bool same_code(const struct code_mapping *a, const struct code_mapping *b)
{
    return a->path == b->path && a->start - a->file_offset == b->start - b->file_offset;
}

bool space_conflicts(const struct process_space *space, const struct code_mapping *mapping)
{
    for (size_t i = 0; i < space->mappings.count; i++)
        if (overlap(&space->mappings.items[i], mapping) &&
            !same_code(&space->mappings.items[i], mapping))
            return true;
    return false;
}

void space_add(struct process_space *space, struct code_mapping mapping)
{
    size_t count = 0;

    for (size_t i = 0; i < space->mappings.count; i++) {
        struct code_mapping old = space->mappings.items[i];
        if (!overlap(&old, &mapping)) {
            space->mappings.items[count++] = old;
        } else if (same_code(&old, &mapping)) {
            mapping.start = MIN(mapping.start, old.start);
            mapping.end = MAX(mapping.end, old.end);
            mapping.file_offset = MIN(mapping.file_offset, old.file_offset);
        }
    }
    space->mappings.count = count + 1;
    array_reserve(&space->mappings, count + 1);
    for (; count > 0 && space->mappings.items[count - 1].start > mapping.start; count--)
        space->mappings.items[count] = space->mappings.items[count - 1];
    space->mappings.items[count] = mapping;
}

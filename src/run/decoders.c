#include "run/decoders.h"

#include <string.h>
#include <sys/stat.h>

struct module_file {
    char *path;
    ino_t inode;
    struct timespec changed;
    module_id module;
};

static int find_module(struct decoders *decoders, const struct code_mapping *mapping,
                       const char *source, module_id *module, struct error *err)
{
    struct image *image = NULL;
    struct stat st = {0};
    bool exists = !mapping->bytes && stat(source, &st) == 0;

    /* The newest first. Our copy of a file that has since been deleted still serves. */
    for (size_t i = decoders->files.count; i-- > 0;) {
        const struct module_file *file = &decoders->files.items[i];
        if (strcmp(file->path, mapping->path) == 0 &&
            (!exists || (file->inode == st.st_ino && file->changed.tv_sec == st.st_mtim.tv_sec &&
                         file->changed.tv_nsec == st.st_mtim.tv_nsec))) {
            *module = file->module;
            return 0;
        }
    }
    if (mapping->bytes)
        image = image_from_code(mapping->path, mapping->bytes, mapping->end - mapping->start);
    else if (image_open_as(source, mapping->path, &image, err))
        return -1;
    *module = edge_table_add_module(decoders->table, image);
    array_push(&decoders->files,
               (struct module_file){mem_strdup(mapping->path), st.st_ino, st.st_mtim, *module});
    return 0;
}

int decoders_locate(struct decoders *decoders, const struct code_mapping *mapping,
                    module_id *module, uint64_t *bias, struct error *err)
{
    uint64_t offset = mapping->bytes ? 0 : mapping->file_offset;
    size_t count = 0;

    char *source = launch_reach(decoders->launch, mapping->path);
    int failed = find_module(decoders, mapping, source, module, err);
    free(source);
    if (failed)
        return -1;
    const struct image_segment *segments =
        image_segments(edge_table_image(decoders->table, *module), &count);
    for (const struct image_segment *segment = segments; segment < segments + count; segment++) {
        if (segment->executable &&
            segment->file_offset < offset + (mapping->end - mapping->start) &&
            offset < segment->file_offset + segment->size) {
            *bias = mapping->start - offset - (segment->vaddr - segment->file_offset);
            return 0;
        }
    }
    *module = MODULE_UNTRACED; /* data that was made executable */
    return 0;
}

enum placing {
    PLACED,
    PLACE_TAKEN,
    PLACE_FAILED
};

static enum placing place_all(struct decoders *decoders, const struct layout *layout,
                              struct decoder *decoder, struct error *err)
{
    enum placing result = PLACED;

    for (size_t i = 0; i < layout->n_mappings; i++) {
        const struct code_mapping *mapping = &layout->mappings[i];
        module_id module = 0;
        uint64_t bias = 0;
        if (!mapping->traced && layout->skips_untraced)
            continue;
        if (decoders_locate(decoders, mapping, &module, &bias, err)) {
            if (mapping->traced)
                return PLACE_FAILED;
        } else if (module != MODULE_UNTRACED &&
                   decoder_place(decoder, module, bias, mapping->traced, err)) {
            result = PLACE_TAKEN;
        }
    }
    return result;
}

static struct decoder *create(struct edge_table *table, const struct layout *layout)
{
    struct address_range filters[MAX_HARDWARE_FILTERS];

    for (size_t i = 0; i < layout->n_filters; i++)
        filters[i] = (struct address_range){layout->filters[i].start, layout->filters[i].end};
    return decoder_create(table, &(struct decoder_config){.filters = filters,
                                                          .n_filters = layout->n_filters,
                                                          .cpu_family = layout->cpu_family,
                                                          .cpu_model = layout->cpu_model,
                                                          .cpu_stepping = layout->cpu_stepping,
                                                          .libipt_limit = MAX_LIBIPT_SIZE});
}

static int prepare(struct decoders *decoders, const struct layout *layout,
                   struct kept_decoder *kept, struct error *err)
{
    enum placing placing = PLACE_TAKEN;

    /* Code that packets never name does no harm, so a warm decoder can take on more. */
    if (layout->skips_untraced && kept->decoder)
        placing = place_all(decoders, layout, kept->decoder, err);
    if (placing == PLACE_TAKEN) {
        decoder_free(kept->decoder);
        kept->decoder = create(decoders->table, layout);
        placing = place_all(decoders, layout, kept->decoder, err);
    }
    kept->layout_version = placing == PLACE_FAILED ? 0 : layout->version;
    return placing == PLACE_FAILED ? -1 : 0;
}

int decoders_get(struct decoders *decoders, const struct layout *layout, struct decoder **out,
                 struct error *err)
{
    struct kept_decoder *kept = decoders->kept;

    for (size_t i = 1; i < MAX_DECODERS && !layout->skips_untraced; i++) {
        struct kept_decoder *other = &decoders->kept[i];
        if (kept->layout_version != layout->version &&
            (other->layout_version == layout->version || other->last_used < kept->last_used))
            kept = other;
    }
    if (kept->layout_version != layout->version && prepare(decoders, layout, kept, err))
        return -1;
    kept->last_used = ++decoders->uses;
    *out = kept->decoder;
    return 0;
}

void decoders_free(struct decoders *decoders)
{
    for (size_t i = 0; i < MAX_DECODERS; i++)
        decoder_free(decoders->kept[i].decoder);
    for (size_t i = 0; i < decoders->files.count; i++)
        free(decoders->files.items[i].path);
    array_free(&decoders->files);
}

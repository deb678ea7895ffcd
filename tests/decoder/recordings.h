/* The traces recorded on Intel hardware, each in a folder of its name, and their address filters.
 */
#ifndef TESTS_DECODER_RECORDINGS_H
#define TESTS_DECODER_RECORDINGS_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/rng.h"
#include "decoder/decoder.h"

static const struct recording {
    const char *name;
    struct address_range filter;
    enum trace_quality quality;
} recordings[] = {
    {"unzip", {0x400000, 0x427000}, TRACE_COMPLETE},
    {"mruby", {0x400000, 0x4b6000}, TRACE_GAPPED},
    {"qemu", {0x555555554000, 0x555555d60000}, TRACE_GAPPED},
    {"icelake_tip", {0x1000, 0xfffffffffffff000}, TRACE_COMPLETE},
};
#define N_USER_RECORDINGS 3 /* the last is of a kernel, and short */

static inline const char *recordings_folder(void)
{
    const char *folder = getenv("PTORTOISE_RECORDINGS");

    return folder && *folder ? folder : "../shared/recordings";
}

struct opened_recording {
    struct bytes trace;
    struct edge_table *table;
    struct decoder *decoder;
};

/* Exits if it cannot. */
static inline struct opened_recording recording_open(const struct recording *recording,
                                                     const struct risky_list *risky,
                                                     size_t libipt_limit)
{
    struct opened_recording opened = {.table = edge_table_create(risky)};
    char *trace = mem_printf("%s/%s/trace.pt", recordings_folder(), recording->name),
         *code = mem_printf("%s/%s/image.elf", recordings_folder(), recording->name);
    struct image *image = NULL;
    struct error err;

    opened.decoder =
        decoder_create(opened.table, &(struct decoder_config){&recording->filter, 1,
                                                              .libipt_limit = libipt_limit});
    if (file_read(trace, SIZE_MAX / 2, &opened.trace, &err) || image_open(code, &image, &err) ||
        decoder_place(opened.decoder, edge_table_add_module(opened.table, image), 0, true, &err)) {
        fprintf(stderr, "error: %s\n", err.cause);
        exit(1);
    }
    free(trace);
    free(code);
    return opened;
}

static inline void recording_close(struct opened_recording *opened)
{
    decoder_free(opened->decoder);
    edge_table_free(opened->table);
    free(opened->trace.data);
}

/* A copy that lacks up to 4 KiB somewhere, as if a buffer had been full. The caller frees it. */
static inline struct bytes recording_with_hole(struct bytes trace, struct rng *rng)
{
    size_t length = 1 + rng_below(rng, 4096), at = rng_below(rng, trace.size - length);
    struct bytes holed = {mem_copy(trace.data, trace.size), trace.size - length};

    memmove(holed.data + at, holed.data + at + length, holed.size - at);
    return holed;
}

#endif

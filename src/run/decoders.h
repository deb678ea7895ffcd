/* A decoder for each layout that a tracer reports, all counting into one table of edges. */
#ifndef RUN_DECODERS_H
#define RUN_DECODERS_H

#include "base/array.h"
#include "decoder/decoder.h"
#include "target/launch.h"
#include "trace/execution.h"

/* libipt takes up to a second for this much, and a run may leave a hundred times as much. */
#define MAX_LIBIPT_SIZE ((size_t)2 << 20)

/* A process tree seldom has more address spaces that matter, and each holds a cache. */
#define MAX_DECODERS 8

/* Zeroed but for `table`, before its first use. */
struct decoders {
    struct edge_table *table;
    const struct launch *launch; /* through which files are read; may be NULL */
    ARRAY(struct module_file) files;
    struct kept_decoder {
        uint64_t layout_version, last_used;
        struct decoder *decoder;
    } kept[MAX_DECODERS];
    uint64_t uses;
};

/* Fails if a traced module cannot be read. The decoder is valid until the next call. */
int decoders_get(struct decoders *decoders, const struct layout *layout, struct decoder **out,
                 struct error *err);
void decoders_free(struct decoders *decoders);

/* The module that a mapping shows, and what is added to its addresses there. */
int decoders_locate(struct decoders *decoders, const struct code_mapping *mapping,
                    module_id *module, uint64_t *bias, struct error *err);

#endif

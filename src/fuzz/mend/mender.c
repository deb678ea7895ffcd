#include "fuzz/mend/mender.h"

#include <string.h>

#include "base/hash.h"

/* Each probe gets an input past one more check, if the program stops at the first that fails. */
#define MAX_READS 4
#define MAX_HITS_EACH 64

void mender_free(struct mender *mender)
{
    array_free(&mender->checks);
    array_free(&mender->log.readings);
    hits_free(&mender->studied);
    map_free(&mender->site_visits);
    map_free(&mender->site_failures);
    map_free(&mender->site_algorithms);
}

struct mender_check *mender_find_check(const struct mender *mender, uint32_t key)
{
    for (size_t i = 0; i < mender->checks.count; i++)
        if (mender->checks.items[i].stored.key == key)
            return &mender->checks.items[i];
    return NULL;
}

struct mender_check *mender_add_check(struct mender *mender, edge_id rejects)
{
    const struct edge *edge = edge_table_get(mender->table, rejects);
    const char *name = file_name(image_path(edge_table_image(mender->table, edge->src_module)));
    uint32_t key = (uint32_t)hash_mix(hash_bytes(name, strlen(name)) + edge->src_vaddr);

    if (!mender_find_check(mender, key))
        array_push(&mender->checks, (struct mender_check){.stored.key = key});
    struct mender_check *check = mender_find_check(mender, key);
    snprintf(check->stored.module, sizeof(check->stored.module), "%s", name);
    check->stored.vaddr = edge->src_vaddr;
    check->rejects = rejects;
    return check;
}

bool mender_take_computed(const struct layout_field *field, const struct probe_reading *reading,
                          uint8_t *data)
{
    size_t size = reading->size[0];
    uint64_t stored, sides[2] = {0};

    if (size != reading->size[1] || memcmp(reading->data[0], reading->data[1], size) == 0)
        return false;
    for (int side = 0; side < 2 && size == field->width && size > sizeof(stored); side++) {
        if (memcmp(data + field->at, reading->data[side], size) == 0) {
            memcpy(data + field->at, reading->data[!side], size);
            return true;
        }
    }
    if (size > sizeof(stored) || !layout_load(field, data, &stored))
        return false;
    memcpy(&sides[0], reading->data[0], size);
    memcpy(&sides[1], reading->data[1], size);
    if (stored != sides[0] && stored != sides[1])
        return false;
    layout_store(field, data, stored == sides[0] ? sides[1] : sides[0]);
    return true;
}

static bool is_opaque_in(const struct layout_field *field, struct bytes input)
{
    return field->role == LAYOUT_OPAQUE && field->at + field->width <= input.size;
}

static const struct mender_check *failed_opaque_check(const struct mender *mender,
                                                      const struct hits *hits,
                                                      const struct input_layout *layout,
                                                      struct bytes input)
{
    for (size_t i = 0; i < layout->fields.count; i++) {
        const struct layout_field *field = &layout->fields.items[i];
        const struct mender_check *check =
            is_opaque_in(field, input) ? mender_find_check(mender, field->check) : NULL;
        if (check && check->has_site && hits_on(hits, check->rejects))
            return check;
    }
    return NULL;
}

static bool read_computed(struct mender *mender, const struct mender_check *check,
                          const struct input_layout *layout, struct bytes input)
{
    struct compare_site site = check->site;
    bool changed = false;

    mender->n_reads++;
    if (!mender->probe(mender->context, &(site_list){&site, 1, 1},
                       (struct site_limits){MAX_HITS_EACH, .readings = MAX_HITS_EACH}, input,
                       &mender->log))
        return false;
    for (size_t i = 0; i < layout->fields.count; i++) {
        const struct layout_field *field = &layout->fields.items[i];
        bool taken = false;
        if (!is_opaque_in(field, input) || field->check != check->stored.key)
            continue;
        for (size_t n = 0; n < mender->log.readings.count && !taken; n++)
            taken = mender_take_computed(field, &mender->log.readings.items[n], input.data);
        changed |= taken;
    }
    return changed;
}

const struct hits *mender_run(struct mender *mender, struct bytes input,
                              struct input_layout *layout, enum mend_scope scope, bool reads)
{
    for (int n_reads = 0;; n_reads++) {
        layout_mend(layout, input, scope);
        const struct hits *hits = mender->run(mender->context, input, layout);
        if (!hits || !reads || scope == MEND_NOTHING || n_reads == MAX_READS)
            return hits;
        const struct mender_check *check = failed_opaque_check(mender, hits, layout, input);
        if (!check || !read_computed(mender, check, layout, input))
            return hits;
    }
}

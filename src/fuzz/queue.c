#include "fuzz/queue.h"

#include "base/hash.h"
#include "trace/tracer.h"

void queue_free(struct queue *queue)
{
    for (size_t i = 0; i < queue->entries.count; i++) {
        free(queue->entries.items[i].name);
        free(queue->entries.items[i].cached);
    }
    array_free(&queue->entries);
    map_free(&queue->contents);
}

static void evict(struct queue *queue, struct entry *entry)
{
    if (entry->cached)
        queue->cache_size -= entry->size;
    free(entry->cached);
    entry->cached = NULL;
}

/* Evicting in turn is as good as any rule, since donors are drawn at random. */
static void remember(struct queue *queue, struct entry *entry, struct bytes input)
{
    uint8_t *copy = mem_copy(input.data, input.size);

    map_put(&queue->contents, hash_bytes(input.data, input.size), 0);
    evict(queue, entry);
    while (queue->cache_size > 0 && queue->cache_size + input.size > queue->cache_limit)
        evict(queue, &queue->entries.items[queue->next_to_evict++ % queue->entries.count]);
    entry->cached = copy;
    entry->size = input.size;
    queue->cache_size += input.size;
}

static struct entry *add(struct queue *queue, const struct input_meta *meta)
{
    array_push(&queue->entries, (struct entry){.id = meta->id,
                                               .depth = meta->origin.depth,
                                               .run_us = meta->run_us,
                                               .rounds = meta->rounds,
                                               .variable = meta->variable});
    queue->next_id = MAX(queue->next_id, meta->id + 1);
    return &queue->entries.items[queue->entries.count - 1];
}

static char *processed_name(const struct entry *entry)
{
    return mem_printf(PROCESSED_FOLDER "/%s", file_name(entry->name));
}

/* With this copy, the queue can be run where the library is not. */
static int write_processed(struct queue *queue, const struct entry *entry, struct bytes input,
                           struct error *err)
{
    if (!queue->mutators->post_processes)
        return 0;
    struct bytes processed = mutators_for_target(queue->mutators, input);
    char *name = processed_name(entry);
    bool failed = mutators_check(queue->mutators, err) ||
                  folder_write(queue->folder, name, processed.data, processed.size, err);

    free(name);
    return failed ? -1 : 0;
}

/* NULL if there is no such entry. */
static char *path_of_id(const struct queue *queue, uint32_t id)
{
    for (size_t i = MIN((size_t)id + 1, queue->entries.count); id != ID_NONE && i-- > 0;)
        if (queue->entries.items[i].id == id)
            return folder_path(queue->folder, queue->entries.items[i].name);
    return NULL;
}

int queue_announce(struct queue *queue, entry_id index, uint32_t parent_id, struct error *err)
{
    struct entry *entry = &queue->entries.items[index];
    struct bytes input;

    if (!queue->mutators->list.count)
        return 0;
    char *path = folder_path(queue->folder, entry->name), *parent = path_of_id(queue, parent_id);
    if (mutators_queue_new_entry(queue->mutators, path, parent))
        evict(queue, entry);
    free(parent);
    free(path);
    if (mutators_check(queue->mutators, err) || queue_read(queue, index, &input, err))
        return -1;
    if (input.size > 0)
        return write_processed(queue, entry, input, err);
    error_set(err, "afl_custom_queue_new_entry has emptied %s", entry->name);
    return error_remedy(err, "repair the custom mutator");
}

bool queue_is_wanted(struct queue *queue, entry_id index)
{
    char *path = folder_path(queue->folder, queue->entries.items[index].name);
    bool is_wanted = mutators_queue_get(queue->mutators, path);

    free(path);
    return is_wanted;
}

int queue_save(struct queue *queue, struct input_meta meta, struct bytes input, struct error *err)
{
    char *name;

    meta.id = queue->next_id;
    input = mutators_unprocessed(queue->mutators, input);
    if (journal_save(queue->folder, SAVED_QUEUE, &meta, input, &name, err))
        return -1;
    struct entry *entry = add(queue, &meta);
    entry->name = name;
    remember(queue, entry, input);
    return queue_announce(queue, (entry_id)queue->entries.count - 1,
                          meta.origin.source ? ID_NONE : meta.origin.parent, err);
}

void queue_adopt(struct queue *queue, const struct input_meta *meta, const char *file_name)
{
    add(queue, meta)->name = mem_printf("%s/%s", saved_kind_name(SAVED_QUEUE), file_name);
}

int queue_read(struct queue *queue, entry_id index, struct bytes *out, struct error *err)
{
    struct entry *entry = &queue->entries.items[index];

    if (!entry->cached) {
        char *path = folder_path(queue->folder, entry->name);
        struct bytes input;
        int failed = file_read(path, MAX_INPUT_SIZE, &input, err);
        free(path);
        if (failed)
            return -1;
        remember(queue, entry, input);
        free(input.data);
    }
    *out = (struct bytes){entry->cached, entry->size};
    return 0;
}

int queue_read_for_target(struct queue *queue, entry_id index, struct bytes *out, struct error *err)
{
    const struct entry *entry = &queue->entries.items[index];
    char *name = queue->mutators->post_processes ? processed_name(entry) : mem_strdup(entry->name);
    char *path = folder_path(queue->folder, name);
    int result = file_read(path, MAX_INPUT_SIZE, out, err);

    free(name);
    free(path);
    return result;
}

int queue_rewrite(struct queue *queue, entry_id index, struct bytes input, struct error *err)
{
    struct entry *entry = &queue->entries.items[index];

    if (folder_write(queue->folder, entry->name, input.data, input.size, err))
        return -1;
    remember(queue, entry, input);
    return write_processed(queue, entry, input, err);
}

bool queue_has_held(const struct queue *queue, struct bytes input)
{
    return map_get(&queue->contents, hash_bytes(input.data, input.size)) != MAP_NONE;
}

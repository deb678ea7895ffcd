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

int queue_save(struct queue *queue, struct input_meta meta, struct bytes input, struct error *err)
{
    char *name;

    meta.id = queue->next_id;
    if (journal_save(queue->folder, SAVED_QUEUE, &meta, input, &name, err))
        return -1;
    struct entry *entry = add(queue, &meta);
    entry->name = name;
    remember(queue, entry, input);
    return 0;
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
    char *path = folder_path(queue->folder, queue->entries.items[index].name);
    int result = file_read(path, MAX_INPUT_SIZE, out, err);

    free(path);
    return result;
}

int queue_rewrite(struct queue *queue, entry_id index, struct bytes input, struct error *err)
{
    struct entry *entry = &queue->entries.items[index];

    if (folder_write(queue->folder, entry->name, input.data, input.size, err))
        return -1;
    remember(queue, entry, input);
    return 0;
}

bool queue_has_held(const struct queue *queue, struct bytes input)
{
    return map_get(&queue->contents, hash_bytes(input.data, input.size)) != MAP_NONE;
}

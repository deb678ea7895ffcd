#include "fuzz/sync.h"

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file_list.h"
#include "base/hash.h"
#include "fuzz/processed.h"
#include "store/instances.h"
#include "store/layouts.h"

#define MIN_INTERVAL_US UINT64_C(1000000)
/* Looking takes at most a fiftieth of the time, however many files and however slow the disk. */
#define INTERVAL_PER_LOOK 50
/* Some file systems keep coarse times, so a folder changed this lately may change again unseen. */
#define SETTLED_AFTER_S 3

void sync_free(struct sync *sync)
{
    for (size_t i = 0; i < sync->peers.count; i++)
        free(sync->peers.items[i].name);
    array_free(&sync->peers);
    map_free(&sync->foreign_seen);
}

static uint64_t mtime_ns(const struct stat *st)
{
    return (uint64_t)st->st_mtim.tv_sec * 1000000000 + (uint64_t)st->st_mtim.tv_nsec;
}

/* A peer may know the fields of its entry. They are checked when they are first used. */
static int import_layout(struct sync *sync, const struct origin *origin, entry_id index,
                         struct error *err)
{
    struct metered_runner *runner = sync->evaluator->runner;
    char *path = mem_printf("%s/%s", runner->options->out_path, origin->source);
    struct input_layout layout = {0};

    layouts_read(path, origin->parent, &layout);
    int result = layouts_write(runner->output->folder,
                               corpus_entry(sync->evaluator->corpus, index)->id, &layout, err);
    layout_free(&layout);
    free(path);
    return result;
}

/* A file that is unreadable, empty or too long is passed over, as in AFL++. */
static int import(struct sync *sync, const char *path, const struct origin *origin,
                  struct error *err)
{
    const struct campaign_options *options = sync->evaluator->runner->options;
    uint64_t start_us = clock_now_us();
    struct evaluation verdict = {.entry = ENTRY_NONE};
    struct bytes input = {0};
    struct stat st;
    int result = 0;

    if (stat(path, &st) == 0 && S_ISREG(st.st_mode) &&
        file_read(path, options->max_size, &input, err) == 0 && input.size >= options->min_size &&
        !queue_has_held(&sync->evaluator->corpus->queue, input))
        result = evaluate_processed(sync->evaluator, input, origin, &verdict, err);
    if (result == 0 && verdict.entry != ENTRY_NONE && origin->parent != ID_NONE)
        result = import_layout(sync, origin, verdict.entry, err);
    free(input.data);
    sync->running_us += clock_now_us() - start_us;
    return result;
}

static struct peer *find_peer(struct sync *sync, const char *name)
{
    struct peer peer = {0};
    struct bytes stored;
    struct error ignored;

    for (size_t i = 0; i < sync->peers.count; i++)
        if (strcmp(sync->peers.items[i].name, name) == 0)
            return &sync->peers.items[i];
    char *cursor = mem_printf(".synced/%s", name);
    folder_read(sync->evaluator->runner->output->folder, cursor, sizeof(peer.next_id), &stored,
                &ignored);
    if (stored.size == sizeof(peer.next_id))
        memcpy(&peer.next_id, stored.data, stored.size);
    free(stored.data);
    free(cursor);
    peer.name = mem_strdup(name);
    array_push(&sync->peers, peer);
    return &sync->peers.items[sync->peers.count - 1];
}

/* AFL++ creates a file and then fills it. */
static bool is_being_written(const char *path)
{
    struct stat st;

    return stat(path, &st) == 0 && st.st_size == 0;
}

static int import_files(struct sync *sync, struct peer *peer, const char *queue_path,
                        const struct saved_files *saved, struct error *err)
{
    size_t count = saved->files.count;
    int result = 0;

    /* The peer has started afresh under its old name. */
    if (count > 0 && saved->files.items[count - 1].id + 1 < peer->next_id)
        peer->next_id = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        const struct saved_file *file = &saved->files.items[i];
        if (file->id < peer->next_id)
            continue;
        char *path = mem_printf("%s/%s", queue_path, file->name);
        struct origin origin = origin_outside("sync", peer->name);
        origin.parent = file->id;
        if (sync->evaluator->progress->end || (i == count - 1 && is_being_written(path)))
            peer->read_at_mtime_ns = 0;
        else if ((result = import(sync, path, &origin, err)) == 0)
            peer->next_id = file->id + 1;
        free(path);
    }
    return result;
}

static int read_queue(struct sync *sync, struct peer *peer, const char *queue_path,
                      const struct stat *st, struct error *err)
{
    uint32_t before = peer->next_id;
    struct saved_files saved;

    if (mtime_ns(st) == peer->read_at_mtime_ns || saved_files_read(queue_path, &saved, err))
        return 0;
    peer->read_at_mtime_ns = time(NULL) - st->st_mtime >= SETTLED_AFTER_S ? mtime_ns(st) : 0;
    int result = import_files(sync, peer, queue_path, &saved, err);
    saved_files_free(&saved);
    if (result || peer->next_id == before)
        return result;
    char *cursor = mem_printf(".synced/%s", peer->name);
    result = folder_write(sync->evaluator->runner->output->folder, cursor, &peer->next_id,
                          sizeof(peer->next_id), err);
    free(cursor);
    return result;
}

/* An AFL++ secondary reads only the main. We read everyone, so no instance depends on another. */
static int read_peers(struct sync *sync, struct error *err)
{
    const struct campaign_options *options = sync->evaluator->runner->options;
    strings paths = instances_below(options->out_path);
    int result = 0;

    for (size_t i = 0; i < paths.count; i++) {
        const char *name = file_name(paths.items[i]);
        char *queue_path = mem_printf("%s/queue", paths.items[i]);
        struct stat st;
        if (result == 0 && strcmp(name, options->name) != 0 && stat(queue_path, &st) == 0)
            result = read_queue(sync, find_peer(sync, name), queue_path, &st, err);
        free(queue_path);
    }
    strings_free(&paths);
    return result;
}

/* Any file that is new or has changed, even if it was moved there with an old time. */
static int read_foreign(struct sync *sync, const char *folder, struct error *err)
{
    struct origin origin = origin_outside("sync", folder);
    struct file_list listing;
    int result = 0;

    /* The folder may be made later, by a program that starts after us. */
    if (file_list_read(folder, NULL, &listing, err))
        return 0;
    for (size_t i = 0; i < listing.paths.count && result == 0 && !sync->evaluator->progress->end;
         i++) {
        const char *path = listing.paths.items[i];
        struct stat st;
        if (stat(path, &st))
            continue;
        uint64_t key =
            hash_mix(hash_bytes(path, strlen(path)) + (uint64_t)st.st_size) + mtime_ns(&st);
        if (map_get(&sync->foreign_seen, key) != MAP_NONE)
            continue;
        map_put(&sync->foreign_seen, key, 0);
        result = import(sync, path, &origin, err);
    }
    strings_free(&listing.paths);
    return result;
}

int sync_run(struct sync *sync, struct error *err)
{
    const struct campaign_options *options = sync->evaluator->runner->options;
    uint64_t start_us = clock_now_us();

    sync->running_us = 0;
    int result = read_peers(sync, err);
    for (size_t i = 0; i < options->n_foreign_paths && result == 0; i++)
        result = read_foreign(sync, options->foreign_paths[i], err);

    uint64_t now_us = clock_now_us(), looking_us = now_us - start_us - sync->running_us;
    sync->next_us =
        now_us + (options->sync_interval_s ? options->sync_interval_s * UINT64_C(1000000)
                                           : MAX(MIN_INTERVAL_US, looking_us * INTERVAL_PER_LOOK));
    return result;
}

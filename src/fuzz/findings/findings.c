#include "fuzz/findings/findings.h"

#include <string.h>
#include <time.h>

#include "base/hash.h"

void findings_free(struct findings *findings)
{
    map_free(&findings->contents);
}

bool findings_have(const struct findings *findings, struct bytes input)
{
    return map_get(&findings->contents, hash_bytes(input.data, input.size)) != MAP_NONE;
}

static void count_file(struct findings *findings, enum saved_kind kind, uint32_t id,
                       bool unconfirmed)
{
    struct stats *stats = &findings->runner->output->stats;

    findings->next_id[kind] = MAX(findings->next_id[kind], id + 1);
    stats->saved_crashes += kind == SAVED_CRASHES;
    stats->saved_hangs += kind == SAVED_HANGS;
    stats->unconfirmed_crashes += unconfirmed;
}

static int save(struct findings *findings, enum saved_kind kind, struct input_meta meta,
                struct bytes input, char **name, struct error *err)
{
    struct folder *folder = findings->runner->output->folder;

    meta.id = findings->next_id[kind];
    if (journal_save(folder, kind, &meta, input, name, err))
        return -1;
    folder_flush(folder, *name);
    map_put(&findings->contents, hash_bytes(input.data, input.size), 0);
    count_file(findings, kind, meta.id, meta.unconfirmed);
    return 0;
}

int findings_save_crash(struct findings *findings, struct input_meta meta, struct bytes input,
                        char **name, struct error *err)
{
    struct output *output = findings->runner->output;

    if (save(findings, SAVED_CRASHES, meta, input, name, err))
        return -1;
    char *path = folder_path(output->folder, *name);
    output->stats.last_crash = (uint64_t)time(NULL);
    findings->n_confirmed_now += !meta.unconfirmed;
    output->listener->crash(output->listener->context, path);
    free(path);
    return 0;
}

int findings_save_hang(struct findings *findings, struct input_meta meta, struct bytes input,
                       struct error *err)
{
    char *name;

    if (save(findings, SAVED_HANGS, meta, input, &name, err))
        return -1;
    findings->runner->output->stats.last_hang = (uint64_t)time(NULL);
    free(name);
    return 0;
}

void findings_adopt(struct findings *findings, enum saved_kind kind, const struct saved_file *file,
                    struct bytes *input)
{
    char *name = mem_printf("%s/%s", saved_kind_name(kind), file->name);
    struct error unreadable;

    count_file(findings, kind, file->id, strstr(file->name, ",unconfirmed"));
    if (folder_read(findings->runner->output->folder, name, MAX_INPUT_SIZE, input, &unreadable) ==
            0 &&
        input->data)
        map_put(&findings->contents, hash_bytes(input->data, input->size), 0);
    free(name);
}
